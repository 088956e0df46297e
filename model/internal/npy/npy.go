// Package npy reads and writes NumPy's files: npy for one array, and npz for an archive of them.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	magic     = "\x93NUMPY"
	maxHeader = 1 << 16
	alignment = 64
)

var dtypeCodes = map[formats.DType]string{
	formats.Float32: "f4", formats.Float16: "f2", formats.Int8: "i1", formats.Uint8: "u1",
	formats.Int32: "i4", formats.Int64: "i8", formats.Bool: "b1",
}

var elements = func() map[string]stored.Element {
	all := map[string]stored.Element{"f8": stored.Float64, "i2": stored.Int16, "u2": stored.Uint16, "u4": stored.Uint32, "u8": stored.Uint64}
	for d, code := range dtypeCodes {
		all[code] = stored.Plain(d)
	}
	return all
}()

// The header is a Python dict with these three keys.
var (
	descrKey   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	fortranKey = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeKey   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

var errCutShort = errors.New("the file is cut short")

type header struct {
	element stored.Element
	order   binary.ByteOrder
	fortran bool
	shape   formats.Shape
}

// Read returns the array in r, which holds size bytes.
func Read(r io.Reader, size int64, budget *stored.Budget) (*graph.Tensor, error) {
	rest := &io.LimitedReader{R: r, N: size}
	text, err := readHeader(rest)
	if err != nil {
		return nil, err
	}
	h, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	want, err := h.element.Bytes(h.shape)
	if err != nil {
		return nil, err
	}
	if rest.N != int64(want) {
		return nil, fmt.Errorf("shape %v takes %d bytes, but the file has %d", h.shape, want, rest.N)
	}
	if err := budget.Take(rest.N); err != nil {
		return nil, err
	}
	data := raw.Aligned(want)
	if _, err := io.ReadFull(rest, data); err != nil {
		return nil, err
	}
	if !h.fortran {
		return h.element.Tensor(h.shape, data, h.order)
	}
	return h.fromFortran(data)
}

func readHeader(r io.Reader) (string, error) {
	start, err := io.ReadAll(io.LimitReader(r, int64(len(magic)+2)))
	if err != nil {
		return "", err
	}
	if len(start) < len(magic)+2 || !strings.HasPrefix(string(start), magic) {
		return "", notNumPy(io.MultiReader(strings.NewReader(string(start)), r), "npy")
	}
	var length [4]byte
	version := start[len(magic)]
	if version < 1 || version > 3 {
		return "", fmt.Errorf("npy version %d is not supported", version)
	}
	if _, err := io.ReadFull(r, length[:2*min(version, 2)]); err != nil {
		return "", errCutShort
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeader {
		return "", fmt.Errorf("the header claims %d bytes", size)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return "", errCutShort
	}
	return string(text), nil
}

// notNumPy says what r is instead of a file of the kind that was wanted.
func notNumPy(r io.Reader, wanted string) error {
	head, err := io.ReadAll(io.LimitReader(r, 256))
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(string(head), "PK") && wanted == "npy":
		return errors.New("this is an npz archive, not a single npy array")
	case strings.HasPrefix(string(head), "PK"):
		return errors.New("the archive is cut short or damaged")
	case strings.HasPrefix(string(head), magic) && wanted == "npz":
		return errors.New("this is a single npy array, not an npz archive of named ones")
	}
	if err := stored.Placeholder(head); err != nil {
		return err
	}
	return fmt.Errorf("this is not an %s file", wanted)
}

func parseHeader(text string) (header, error) {
	descr, fortran, shape := descrKey.FindStringSubmatch(text), fortranKey.FindStringSubmatch(text), shapeKey.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return header{}, errors.New("the header does not describe a plain array of numbers")
	}
	element, known := elements[descr[2]]
	if !known {
		return header{}, fmt.Errorf("element type %q is not supported: want floats, integers or bools", descr[1]+descr[2])
	}
	h := header{element: element, order: binary.LittleEndian, fortran: fortran[1] == "True", shape: formats.Shape{}}
	if descr[1] == ">" {
		h.order = binary.BigEndian
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		extent, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // Python 2 wrote long integers
		if err != nil {
			return header{}, fmt.Errorf("the header's shape has an extent of %q", word)
		}
		h.shape = append(h.shape, extent)
	}
	return h, nil
}

// fromFortran reads column-major data, which is the row-major data of the reversed shape.
func (h header) fromFortran(data []byte) (*graph.Tensor, error) {
	reversed, perm := slices.Clone(h.shape), make([]int, len(h.shape))
	slices.Reverse(reversed)
	for i := range perm {
		perm[i] = len(perm) - 1 - i
	}
	t, err := h.element.Tensor(reversed, data, h.order)
	if err != nil {
		return nil, err
	}
	out := graph.NewTensor(t.Reshaped(h.shape...))
	return out, opr.Transpose{Perm: perm}.Eval([]*graph.Tensor{t}, []*graph.Tensor{out})
}

// Write writes t as a row-major array.
func Write(w io.Writer, t *graph.Tensor) error {
	var shape strings.Builder
	for _, extent := range t.Shape {
		fmt.Fprintf(&shape, "%d,", extent)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", dtypeCodes[t.DType], shape.String())
	start := []byte(magic + "\x01\x00")
	text += strings.Repeat(" ", -(len(start)+2+len(text)+1)&(alignment-1)) + "\n"
	if _, err := w.Write(append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)); err != nil {
		return err
	}
	_, err := w.Write(stored.LittleEndian(t))
	return err
}
