// Package safetensors reads and writes the format of that name: the length of a JSON header,
// the header, and then the bytes of every tensor.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/download"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	lengthSize  = 8
	maxHeader   = 100 << 20 // as in the format's own implementation
	metadataKey = "__metadata__"
	// modelKey, in the metadata, names the model file that the weights were saved for.
	modelKey = "layoutopt.model"
)

var abbreviations = strings.NewReplacer("bfloat", "BF", "float", "F", "uint", "U", "int", "I", "bool", "BOOL")

// nameOf returns the format's name for a type.
func nameOf(d formats.DType) string { return abbreviations.Replace(d.String()) }

var elements = func() map[string]stored.Element {
	all := map[string]stored.Element{}
	for _, d := range formats.DTypes() {
		all[nameOf(d)] = stored.Plain(d)
	}
	all[nameOf(formats.BFloat16)] = stored.BFloat16
	return all
}()

type entry struct {
	DType   string        `json:"dtype"`
	Shape   formats.Shape `json:"shape"`
	Offsets [2]int        `json:"data_offsets"`
}

// Parse returns the tensors in data, which they share where they can.
func Parse(data []byte) (map[string]*graph.Tensor, error) {
	if err := download.Check(data); err != nil {
		return nil, err
	}
	if len(data) <= lengthSize || data[lengthSize] != '{' {
		return nil, errors.New("this is not a safetensors file")
	}
	length, rest := binary.LittleEndian.Uint64(data), data[lengthSize:]
	if length > uint64(min(len(rest), maxHeader)) {
		return nil, fmt.Errorf("the file is cut short or damaged: its header claims %d bytes", length)
	}
	entries, err := parseHeader(rest[:length])
	if err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	// In the order of the file, so that no two tensors can claim the same bytes.
	names := slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		x, y := entries[a].Offsets, entries[b].Offsets
		return cmp.Or(slices.Compare(x[:], y[:]), cmp.Compare(a, b))
	})
	tensors, end := make(map[string]*graph.Tensor, len(entries)), 0
	for _, name := range names {
		if tensors[name], err = entries[name].tensor(rest[length:], end); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		end = entries[name].Offsets[1]
	}
	return tensors, nil
}

func parseHeader(text []byte) (map[string]entry, error) {
	decoder, entries := json.NewDecoder(bytes.NewReader(text)), map[string]entry{}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		if _, ok := entries[name]; ok {
			return nil, fmt.Errorf("tensor %q is listed twice", name)
		}
		var e entry
		if name == metadataKey {
			err = decoder.Decode(new(json.RawMessage))
		} else {
			err = decoder.Decode(&e)
			entries[name] = e
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	_, err := decoder.Token()
	return entries, err
}

func (e entry) tensor(body []byte, earliest int) (*graph.Tensor, error) {
	element, known := elements[e.DType]
	begin, end := e.Offsets[0], e.Offsets[1]
	switch {
	case !known:
		return nil, fmt.Errorf("element type %q is not supported", e.DType)
	case begin < earliest || end < begin:
		return nil, fmt.Errorf("its bytes %d to %d overlap others or are out of order", begin, end)
	case end > len(body):
		return nil, fmt.Errorf("the file is cut short: it has %d bytes of data, want %d", len(body), end)
	default:
		return element.Tensor(e.Shape, body[begin:end], binary.LittleEndian)
	}
}

// Model returns the name of the model that Write wrote r for, which is empty if r has no metadata.
// Ours is false for a file with another program's metadata, and for one of another format.
func Model(r io.Reader) (name string, ours bool) {
	var length uint64
	var header struct {
		Metadata map[string]string `json:"__metadata__"`
	}
	if binary.Read(r, binary.LittleEndian, &length) != nil || length > maxHeader || json.NewDecoder(io.LimitReader(r, int64(length))).Decode(&header) != nil {
		return "", false
	}
	name = header.Metadata[modelKey]
	return name, name != "" || header.Metadata == nil
}

// Write writes tensors in row-major order. Their names must be UTF-8.
func Write(w io.Writer, tensors map[string]*graph.Tensor) error { return WriteFor(w, tensors, "") }

// WriteFor is Write that notes the name of the model file, unless that is empty.
func WriteFor(w io.Writer, tensors map[string]*graph.Tensor, model string) error {
	// The widest elements go first, which aligns them all with no gaps.
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int {
		return cmp.Or(tensors[b].DType.Size()-tensors[a].DType.Size(), cmp.Compare(a, b))
	})
	entries, end := make(map[string]any, len(names)), 0
	if model != "" {
		entries[metadataKey] = map[string]string{modelKey: model}
	}
	for _, name := range names {
		t := tensors[name]
		size := t.Shape.Size() * t.DType.Size()
		entries[name] = entry{nameOf(t.DType), append(formats.Shape{}, t.Shape...), [2]int{end, end + size}}
		end += size
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&(lengthSize-1))...)
	if len(header) > maxHeader {
		return fmt.Errorf("the names of %d tensors are over the format's limit of %s", len(names), words.Bytes(maxHeader))
	}
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, name := range names {
		if _, err := w.Write(stored.LittleEndian(tensors[name])); err != nil {
			return err
		}
	}
	return nil
}
