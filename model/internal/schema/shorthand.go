package schema

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// shorthands has the operators with keys beyond their fields. Those of any other are just its fields.
var shorthands = []func(*operator){
	convolution[opr.ConvBias](forward),
	convolution[opr.Convolution](bare),
	convolution[opr.Depthwise](depthwise),
	convolution[opr.ConvolutionBackwardData](backward),
	shorthand(readElemwise, writeElemwise),
	shorthand(readMultiType, writeMultiType),
	shorthand(readPooling, writePooling),
	shorthand(readResize, nil),
	shorthand(readNormalize, nil),
	shorthand(readReshape, nil),
	shorthand(readSlice, nil),
	shorthand(readWarp, nil),
	shorthand(nil, func(w *writer, op opr.TypeCvt) { w.encoding(op.Output) }),
	shorthand(nil, func(w *writer, op opr.Cast) { w.put("dtype", op.DType.String()) }),
	shorthand(readNarrow, func(w *writer, op opr.Narrow) { w.put("dtype", op.DType.String()) }),
}

// shorthand returns what changes an operator if it is of type T. Read starts from the defaults and
// does all the reading. Write goes first, and the fields whose keys it has not put follow.
func shorthand[T graph.Op](read func(*reader, T) graph.Op, write func(*writer, T)) func(*operator) {
	return func(o *operator) {
		defaults, ok := o.defaults.(T)
		if ok && read != nil {
			o.read = func(r *reader) graph.Op { return read(r, defaults) }
		}
		if ok && write != nil {
			o.write = func(w *writer, op graph.Op) {
				write(w, op.(T))
				from(w, op.(T), defaults)
			}
		}
	}
}

// readElemwise takes one step's keys in place of steps. On quantized data it is an ElemwiseMultiType.
func readElemwise(r *reader, op opr.Elemwise) graph.Op {
	if r.hasEncoding() || slices.ContainsFunc(r.inputs, (*graph.Value).IsQuantized) {
		return readMultiType(r, opr.ElemwiseMultiType{})
	}
	op.Steps = r.steps()
	return op
}

func readMultiType(r *reader, op opr.ElemwiseMultiType) graph.Op {
	op.Steps = r.steps()
	r.requireEncoding()
	into(r, &op)
	return op
}

func (r *reader) steps() []opr.PostOp {
	var steps []opr.PostOp
	if !r.read("steps", func(it *item) { steps = parseList(it, r.step) }) {
		first := r.stepFields()
		steps = append(steps, first)
		for i := 2; i < len(r.inputs) && first.Input == 1; i++ { // a sum of many
			steps = append(steps, first)
			steps[len(steps)-1].Input = i
		}
	}
	r.read("activation", func(it *item) { steps = append(steps, r.step(it)) })
	return steps
}

// requireEncoding asks for the encoding of the result, which cannot be guessed.
func (r *reader) requireEncoding() {
	if r.peek("dtype") == nil {
		r.require("scale")
	}
}

func writeElemwise(w *writer, op opr.Elemwise) {
	if len(op.Steps) != 1 {
		w.put("steps", list(op.Steps, w.step))
		return
	}
	w.stepFields(op.Steps[0])
	w.omit("steps")
}

func writeMultiType(w *writer, op opr.ElemwiseMultiType) {
	writeElemwise(w, op.Elemwise)
	w.encoding(op.Output)
}

// samePad takes the key pad if it says same.
func (r *reader) samePad() bool {
	it := r.peek("pad")
	return it != nil && it.kind == scalar && it.word() == "same" && r.take("pad") != nil
}

// image returns the shape of the node's first input, which must have four axes, or the five of a volume.
func (r *reader) image() formats.Shape {
	if len(r.inputs) == 0 {
		bail.Errorf("it has no inputs")
	}
	shape := r.data().Shape
	if len(shape) != 4 && len(shape) != 5 {
		bail.Errorf("the input is %v, want the four axes N, C, H and W", shape)
	}
	return shape
}

// startDepth gives a window over a volume the defaults that the key depth is read over.
func (r *reader) startDepth(w *opr.Window) {
	if len(r.inputs) > 0 && len(r.data().Shape) == 5 {
		w.Depth = opr.Slide{Kernel: 1, Stride: 1, Dilation: 1}
	}
}

// padSame pads w to keep the input's size, over the stride. Infer refuses a stride that cannot.
func (r *reader) padSame(w opr.Window) opr.Window {
	if min(w.Stride[0], w.Stride[1]) < 1 || w.IsVolume() != (len(r.image()) == 5) || w.IsVolume() && w.Depth.Stride < 1 {
		return w
	}
	return w.Same(r.image())
}

func readPooling(r *reader, op opr.Pooling) graph.Op {
	r.require("mode")
	r.read("global", func(it *item) { op.Global = it.bool() })
	if op.Global {
		op.Window = opr.Window{}
	} else {
		r.require("kernel")
		r.startDepth(&op.Window)
	}
	same := r.samePad()
	into(r, &op)
	if same {
		op.Window = r.padSame(op.Window)
	}
	return op
}

func writePooling(w *writer, op opr.Pooling) {
	if op.Global {
		w.omit("stride")
		w.omit("dilation")
	}
}

// readResize takes [h, w] for the whole size of an image.
func readResize(r *reader, op opr.Resize) graph.Op {
	r.require("size")
	into(r, &op)
	in := r.data().Shape
	if len(in) == 4 && len(op.Size) == 2 {
		op.Size = slices.Concat(in[:formats.H], op.Size)
	}
	op.Post = r.chain(op.Post)
	return op
}

func readNormalize(r *reader, op opr.Normalize) graph.Op {
	into(r, &op)
	op.Post = r.chain(op.Post)
	return op
}

// readNarrow gives the result the type that a tensor of the weights file would be read as, unless it is told one.
func readNarrow(r *reader, op opr.Narrow) graph.Op {
	told := r.peek("dtype") != nil
	r.require("to")
	into(r, &op)
	if !told && op.To.IsInteger() {
		op.DType = usualType(op.To)
	}
	return op
}

// readReshape takes -1 for the extent that is left over.
func readReshape(r *reader, op opr.Reshape) graph.Op {
	into(r, &op)
	open := slices.Index(op.Shape, -1)
	if open >= 0 {
		op.Shape[open] = 1
		bail.If(formats.Shape(op.Shape).Validate())
		op.Shape[open] = extent.FloorDiv(r.data().Shape.Size(), cmp.Or(formats.Shape(op.Shape).Size(), 1))
	}
	return op
}

// readSlice steps by 1 unless told otherwise.
func readSlice(r *reader, op opr.Slice) graph.Op {
	op.Step = slices.Repeat([]int{1}, len(r.data().Shape))
	into(r, &op)
	return op
}

func readWarp(r *reader, op opr.WarpPerspective) graph.Op {
	r.require("size")
	into(r, &op)
	return op
}
