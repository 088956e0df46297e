package schema

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// convStyle is what the four convolutions differ in.
type convStyle int

const (
	forward convStyle = iota
	bare
	depthwise
	backward
)

// convolution returns an operator that takes channels or a multiplier, the same padding, a residual
// and an activation. What a node leaves out comes from its weights, or its weights are made up to fit.
func convolution[T opr.Convolver](style convStyle) func(*operator) {
	read := func(r *reader, op T) graph.Op {
		r.readConv(reflect.ValueOf(&op).Elem(), style)
		return op
	}
	return shorthand(read, func(w *writer, op T) { w.writeConv(op.Common(), style) })
}

// sizeKey is the key that says how many channels come out.
func (s convStyle) sizeKey() string {
	if s == depthwise {
		return "multiplier"
	}
	return "channels"
}

func (r *reader) readConv(op reflect.Value, style convStyle) {
	c := op.FieldByName("Conv").Addr().Interface().(*opr.Conv)
	x, size, same := r.image(), 0, r.samePad()
	r.read(style.sizeKey(), func(it *item) {
		size = it.int()
		it.expect(size > 0, "a positive number")
	})
	channels := int64(size)
	c.Groups = 1
	if style == depthwise {
		c.Groups, channels = x[formats.C], int64(size)*int64(x[formats.C])
	}
	r.startDepth(&c.Window)
	r.fields(op)
	c.Post = r.chain(c.Post)
	if r.data().IsQuantized() {
		r.requireEncoding()
	}
	if c.Weight == nil && r.tensors == nil {
		r.require("kernel")
		if style != depthwise {
			r.require("channels")
		}
	}
	r.finish()

	switch {
	case c.Weight == nil && r.tensors == nil:
		shape := style.weightShape(x[formats.C], cmp.Or(channels, int64(x[formats.C])), c)
		r.random.makeUp(r, c, shape, style)
	case c.Weight == nil:
		r.stored(r.node + ".weight") // to say what the file has instead
	default:
		c.Weight, c.Bias = r.widened(c.Weight), r.widened(c.Bias)
		r.fitWeight(c, channels, style)
	}
	if same {
		c.Window = r.padSameConv(c.Window, style)
	}
}

func (s convStyle) weightShape(in int, out int64, c *opr.Conv) formats.Shape {
	if c.Groups < 1 || in%c.Groups != 0 || out%int64(c.Groups) != 0 {
		bail.Errorf("%d input and %d output channels cannot be in %d groups", in, out, c.Groups)
	}
	if out != int64(int32(out)) {
		bail.Errorf("%d channels are too many", out)
	}
	if slices.Min(c.Taps()) < 1 {
		bail.Errorf("kernel %v is not positive", []int(c.Taps()))
	}
	if s == backward {
		return append(formats.Shape{in, int(out) / c.Groups}, c.Taps()...)
	}
	return append(formats.Shape{int(out), in / c.Groups}, c.Taps()...)
}

// fitWeight checks what the node says against its weight, and takes the kernel from that if it says none.
func (r *reader) fitWeight(c *opr.Conv, channels int64, style convStyle) {
	shape := c.Weight.Shape
	if len(shape) >= 4 && r.peek("kernel") == nil {
		c.Kernel = [2]int(shape[len(shape)-2:])
		if len(shape) == 5 {
			c.Depth.Kernel = shape[2]
		}
	}
	if channels == 0 {
		return
	}
	want := style.weightShape(r.data().Shape[formats.C], channels, c)
	if !shape.Equal(want) {
		bail.Errorf("the weight is %v, want %v", shape, want)
	}
}

// widened returns weights that were stored as float16 in float32.
func (b *builder) widened(t *graph.Tensor) *graph.Tensor {
	if t == nil || t.DType != formats.Float16 {
		return t
	}
	bail.If(b.budget.Take(2 * int64(len(t.Data))))
	return bail.Must(stored.WideFloat16.Tensor(t.Shape, t.Data, binary.NativeEndian))
}

// padSameConv makes a transposed convolution's result its input's size times the stride.
func (r *reader) padSameConv(w opr.Window, style convStyle) opr.Window {
	if style != backward {
		return r.padSame(w)
	}
	slides := w.Slides()
	for i, s := range slides {
		total := (s.Kernel-1)*s.Dilation + 1 - s.Stride
		slides[i].Pad = [2]int{max(total, 0) / 2, total - max(total, 0)/2}
	}
	return opr.WindowOf(slides...)
}

func (w *writer) writeConv(c opr.Conv, style convStyle) {
	size := w.node.Outputs[0].Shape[formats.C]
	if style == depthwise {
		size /= c.Groups
	}
	if style != depthwise || size != 1 {
		w.put(style.sizeKey(), strconv.Itoa(size))
	}
	if style == depthwise || c.Groups == 1 {
		w.omit("groups")
	}
	from(w, c.Window, opr.Square(0, 1, 0))
	if w.weights.leftOut[w.node] {
		w.omitWeights(c, style)
	}
	w.chain(c.Post)
	if w.node.Inputs[0].IsQuantized() {
		w.encoding(c.Output)
	}
}
