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
	"github.com/layoutopt/layoutopt/internal/base/download"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	magic     = "\x93NUMPY"
	maxHeader = 1 << 16
	alignment = 64
)

// code returns NumPy's name for a type: the letter of its class, and its bytes.
func code(d formats.DType) string { return d.String()[:1] + strconv.Itoa(d.Size()) }

var elements = func() map[string]stored.Element {
	all := map[string]stored.Element{}
	for _, d := range formats.DTypes() {
		if d != formats.BFloat16 { // which NumPy lacks
			all[code(d)] = stored.Plain(d)
		}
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

// Array is an array of which only the header has been read, so one of the wrong shape costs nothing to refuse.
type Array struct {
	// Type is that of the tensor that Read returns.
	graph.Type
	element stored.Element
	order   binary.ByteOrder
	fortran bool
	rest    io.Reader
}

// Read returns the array in r as a row-major tensor, whatever its byte order and axis order.
func Read(r io.Reader) (_ *graph.Tensor, err error) {
	defer panics.Catch(&err)
	a, err := Open(r)
	if err != nil {
		return nil, err
	}
	return a.Read()
}

// Open reads the header of the array in r.
func Open(r io.Reader) (_ *Array, err error) {
	defer panics.Catch(&err)
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	text, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	a, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	a.rest = r
	return a, a.Shape.Validate()
}

// Read reads the elements, which it can do once. They may take up to [graph.DefaultMaxMemory].
func (a *Array) Read() (_ *graph.Tensor, err error) {
	defer panics.Catch(&err)
	if err := stored.NewBudget(0).Afford(int64(a.Shape.Size()) * int64(a.element.Size)); err != nil {
		return nil, err
	}
	want := a.Shape.Size() * a.element.Size
	data, err := readUpTo(a.rest, want)
	if err != nil {
		return nil, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(a.rest, 1)) // an archive tests its checksum at the end
	switch {
	case err != nil:
		return nil, err
	case len(data) < want:
		return nil, fmt.Errorf("shape %v takes %d bytes, but the file has %d", a.Shape, want, len(data))
	case extra > 0:
		return nil, fmt.Errorf("shape %v takes %d bytes, but the file has more", a.Shape, want)
	case a.fortran:
		return a.fromFortran(data)
	}
	return a.element.Tensor(a.Shape, data, a.order)
}

// readUpTo takes memory in step with what r really holds, since a header can claim any size.
func readUpTo(r io.Reader, size int) (data []byte, err error) {
	const growth, least = 16, 1 << 20
	if size > least {
		data, err = readUpTo(r, size/growth)
		if err != nil || len(data) < size/growth {
			return data, err
		}
	}
	whole := raw.Aligned(size)
	done := copy(whole, data)
	more, err := io.ReadFull(r, whole[done:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return whole[:done+more], err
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
	if err := download.Check(head); err != nil {
		return err
	}
	return fmt.Errorf("this is not an %s file", wanted)
}

func parseHeader(text string) (*Array, error) {
	descr, fortran, shape := descrKey.FindStringSubmatch(text), fortranKey.FindStringSubmatch(text), shapeKey.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return nil, errors.New("the header does not describe a plain array of numbers")
	}
	element, known := elements[descr[2]]
	if !known {
		return nil, fmt.Errorf("element type %q is not supported: want floats, integers or bools", descr[1]+descr[2])
	}
	a := &Array{element: element, order: binary.LittleEndian, fortran: fortran[1] == "True"}
	a.DType, a.Shape, a.Format = element.DType, formats.Shape{}, formats.NCHW
	if descr[1] == ">" {
		a.order = binary.BigEndian
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		extent, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // Python 2 wrote long integers
		if err != nil {
			return nil, fmt.Errorf("the header's shape has an extent of %q", word)
		}
		a.Shape = append(a.Shape, extent)
	}
	return a, nil
}

// fromFortran reads column-major data, which is the row-major data of the reversed shape.
func (a *Array) fromFortran(data []byte) (*graph.Tensor, error) {
	perm := lists.Count(len(a.Shape))
	slices.Reverse(perm)
	t, err := a.element.Tensor(lists.Pick(a.Shape, perm), data, a.order)
	if err != nil {
		return nil, err
	}
	out := graph.NewTensor(t.Reshaped(a.Shape...))
	return out, opr.Transpose{Perm: perm}.Eval([]*graph.Tensor{t}, []*graph.Tensor{out})
}

// Write writes t as a row-major array, whatever its format.
func Write(w io.Writer, t *graph.Tensor) (err error) {
	defer panics.Catch(&err)
	if err := t.Validate(); err != nil {
		return err
	}
	var shape strings.Builder
	for _, extent := range t.Shape {
		fmt.Fprintf(&shape, "%d,", extent)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", code(t.DType), shape.String())
	start := []byte(magic + "\x01\x00")
	text += strings.Repeat(" ", -(len(start)+2+len(text)+1)&(alignment-1)) + "\n"
	if _, err := w.Write(append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)); err != nil {
		return err
	}
	_, err = w.Write(stored.LittleEndian(t))
	return err
}
