package export

import (
	"cmp"
	"strings"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// A heldKey is equal for tensors that share their memory, read it alike, and are written in one format.
type heldKey struct {
	first  *byte
	dtype  formats.DType
	shape  string
	format formats.Format
}

func keyOf(t *graph.Tensor, f formats.Format) heldKey {
	key := heldKey{dtype: t.DType, shape: t.Shape.String(), format: f}
	if len(t.Data) > 0 {
		key.first = unsafe.SliceData(t.Data)
	}
	return key
}

func (e *exporter) initializer(t *graph.Tensor, stem string) *tensor {
	held := physical(t.Type)
	held.data = &graph.Tensor{Type: t.Reshaped(held.shape...), Data: t.Data}
	held.stem, e.initializers = stem, append(e.initializers, held)
	return held
}

// hold returns the initializer for one of an operator's tensors, as it lies in a format.
func (e *exporter) hold(t *graph.Tensor, f formats.Format, stem string) *tensor {
	f = f.For(t.Shape)
	if f == "OIHW" || f == "OIDHW" {
		f = formats.NCHW
	}
	key, name := keyOf(t, f), e.storedNames[keyOf(t, "")]
	if e.held[key] == nil {
		e.held[key] = e.initializer(t.To(f), cmp.Or(name, stem))
		e.noteStored(name, t.In(f), e.held[key])
	}
	return e.held[key]
}

// weight returns one of an operator's tensors in its logical shape. A function takes it as an input, in that format.
func (s *scope) weight(t *graph.Tensor, f formats.Format) *tensor {
	if !s.isFunction {
		return s.hold(t, formats.NCHW, s.stem+"/weight")
	}
	if s.storedNames[keyOf(t, "")] == "" { // a single number, which is part of the node's text
		return s.literal(t)
	}
	parameter := physical(t.In(f))
	s.weights = append(s.weights, [2]*tensor{s.hold(t, f, ""), parameter})
	return s.unpack(parameter, t.In(f))
}

var channelSwapper = strings.NewReplacer("O", "I", "I", "O", "o", "i", "i", "o")

// swapChannels returns the format that puts a weight whose input channels come first as f puts any other.
func swapChannels(f formats.Format) formats.Format {
	order, padding, pads := strings.Cut(string(f), "_pad")
	if !pads {
		return formats.Format(channelSwapper.Replace(order))
	}
	// Padded axes are listed in logical order.
	i := strings.IndexByte(padding, 'i')
	if i >= 0 && strings.Contains(padding, "o") {
		o := strings.IndexByte(padding, 'o')
		padding = padding[o+1:i+1] + padding[:o+1] + padding[i+1:]
	}
	return formats.Format(channelSwapper.Replace(order) + "_pad" + channelSwapper.Replace(padding))
}
