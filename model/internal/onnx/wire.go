package onnx

import (
	"encoding/binary"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/model/internal/bail"
)

// field is one field of a protobuf message.
type field struct {
	number protowire.Number
	kind   protowire.Type
	// encoded is all that follows the tag.
	encoded []byte
}

func damaged() { bail.Errorf("the ONNX file is cut short or damaged") }

// consumed passes on a length from protowire, which is negative for bad input.
func consumed(n int) int {
	if n < 0 {
		damaged()
	}
	return n
}

func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeTag(message)
			message = message[consumed(n):]
			n = consumed(protowire.ConsumeFieldValue(number, kind, message))
			if !yield(field{number, kind, message[:n]}) {
				return
			}
			message = message[n:]
		}
	}
}

func (f field) want(kind protowire.Type) {
	if f.kind != kind {
		damaged()
	}
}

func (f field) bytes() []byte {
	f.want(protowire.BytesType)
	data, _ := protowire.ConsumeBytes(f.encoded)
	return data
}

func (f field) string() string { return string(f.bytes()) }

func (f field) fields() iter.Seq[field] { return fields(f.bytes()) }

func (f field) int() int {
	f.want(protowire.VarintType)
	v, _ := protowire.ConsumeVarint(f.encoded)
	return clamped(int64(v))
}

// packed returns the elements of a repeated field end to end, whether or not it was written that way.
func (f field) packed(element protowire.Type) []byte {
	if f.kind == element {
		return f.encoded
	}
	return f.bytes()
}

func varints(packed []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for len(packed) > 0 {
			v, n := protowire.ConsumeVarint(packed)
			if packed = packed[consumed(n):]; !yield(v) {
				return
			}
		}
	}
}

func (f field) appendInts(to []int) []int {
	for v := range varints(f.packed(protowire.VarintType)) {
		to = append(to, clamped(int64(v)))
	}
	return to
}

func (f field) appendFloats(to []float32) []float32 {
	data := f.packed(protowire.Fixed32Type)
	if len(data)%4 != 0 {
		damaged()
	}
	for ; len(data) > 0; data = data[4:] {
		to = append(to, math.Float32frombits(binary.LittleEndian.Uint32(data)))
	}
	return to
}

// clamped narrows an axis, an extent or an index. Anything larger means "to the end", or is refused.
func clamped(v int64) int { return int(min(max(v, -math.MaxInt32), math.MaxInt32)) }
