package dispatch

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// typedCases holds a maker for each operator whose kernel is the same Go code on every instruction set.
var typedCases = map[string]func(d *draw) graph.Op{
	"compare": func(d *draw) graph.Op {
		dtype, shape := d.anyType(), d.smallShape()
		d.few(dtype, d.thinned(shape)...)
		d.few(dtype, d.thinned(shape)...)
		return opr.Compare{Mode: oneOf(d, opr.Equal, opr.Less, opr.Greater)}
	},
	"where": func(d *draw) graph.Op {
		dtype, shape := d.anyType(), d.smallShape()
		for _, dtype := range []formats.DType{formats.Bool, dtype, dtype} {
			d.few(dtype, d.thinned(shape)...)
		}
		return opr.Where{}
	},
	"where by runs": func(d *draw) graph.Op {
		d.drawn(formats.Bool, append(slices.Repeat([]float64{float64(d.IntN(2))}, 40), 0, 1), 2, 150)
		d.few(formats.Float32, d.thinned([]int{2, 150})...)
		d.few(formats.Float32, d.thinned([]int{2, 150})...)
		return opr.Where{}
	},
	"broadcast": func(d *draw) graph.Op {
		shape := d.smallShape()
		from := d.thinned(shape)
		d.few(d.anyType(), from...)
		return opr.Broadcast{Shape: shape[len(shape)-len(from):]}
	},
	"argmax": func(d *draw) graph.Op {
		shape := d.smallShape()
		shape[d.IntN(len(shape))] = 300
		d.extremes(oneOf(d, formats.Float32, formats.Uint8), shape...)
		return opr.Reduce{Mode: oneOf(d, opr.ArgMax, opr.ArgMin), Axes: d.axes(shape)[:1], Last: d.coin()}
	},
	"cast": func(d *draw) graph.Op {
		d.extremes(d.anyType(), d.smallShape()...)
		return opr.Cast{DType: d.anyType()}
	},
	"narrow": func(d *draw) graph.Op {
		d.extremes(d.anyType(), d.smallShape()...)
		if d.inputs[0].DType == formats.Float32 {
			return opr.Narrow{To: formats.BFloat16}
		}
		to := d.anyType()
		return opr.Narrow{To: to, DType: oneOf(d, to, formats.Int64)}
	},
	"arithmetic": func(d *draw) graph.Op {
		dtype, shape := d.anyType(), d.smallShape()
		mode := oneOf(d, opr.OpAdd, opr.OpSub, opr.OpMul, opr.OpDiv, opr.OpMin, opr.OpMax, opr.OpPow, opr.OpMod, opr.OpFmod)
		d.extremes(dtype, d.thinned(shape)...)
		if mode == opr.OpPow && d.coin() {
			dtype = oneOf(d, formats.Float32, formats.Float64)
		}
		operands := []float64{1, 2, 3, 7, 100}
		if !dtype.IsUnsigned() && mode != opr.OpPow { // nothing may be divided by zero
			operands = append(operands, -1, -5)
		}
		d.drawn(dtype, operands, d.thinned(shape)...)
		return opr.Arithmetic{Mode: mode}
	},
	"trig": func(d *draw) graph.Op {
		d.extremes(oneOf(d, formats.Float32, formats.Float64), d.smallShape()...)
		return opr.Trig{Mode: oneOf(d, opr.Sin, opr.Cos, opr.Tan, opr.Asin, opr.Acos, opr.Atan, opr.Sinh, opr.Cosh, opr.Asinh, opr.Acosh, opr.Atanh)}
	},
	"function": func(d *draw) graph.Op {
		d.extremes(formats.Float64, d.smallShape()...)
		return opr.Function{Mode: oneOf(d, opr.Modes()...), Alpha: 0.25, Beta: 2}
	},
	"exact reduce": func(d *draw) graph.Op {
		shape := d.smallShape()
		d.drawn(d.wideType(), []float64{-2, 0, 0, 1, 3, 40000, 1e19, oneOf(d, 5, math.NaN())}, shape...)
		r := opr.Reduce{Mode: oneOf(d, opr.ReduceSum, opr.ReduceMean, opr.ReduceProd, opr.ReduceMin, opr.ReduceMax, opr.ArgMax, opr.ArgMin), Last: d.coin()}
		if r.Axes = d.axes(shape); len(shape) > 4 {
			r.Axes = r.Axes[:1]
		}
		return r
	},
	"reduce of bytes and products": func(d *draw) graph.Op {
		dtype := oneOf(d, formats.Bool, formats.Uint8, formats.Int8, formats.Float32)
		r := opr.Reduce{Mode: oneOf(d, opr.ReduceSum, opr.ReduceMin, opr.ReduceMax), Axes: []int{d.IntN(3)}}
		if d.few(dtype, 3, 4, 5); dtype.IsFloat() {
			r.Mode = opr.ReduceProd
		}
		return r
	},
	"exact matmul": func(d *draw) graph.Op {
		dtype, depth := d.wideType(), d.extent()
		d.extremes(dtype, 2, d.extent(), depth)
		d.extremes(dtype, append(oneOf(d, nil, []int{2}, []int{3, 1}), depth, d.extent())...)
		return opr.MatMul{}
	},
	"lookup": func(d *draw) graph.Op {
		shape := d.few(d.anyType(), d.smallShape()...)
		axis := d.IntN(len(shape))
		d.indices([]int{shape[axis]}, d.extent())
		return opr.Lookup{Axis: axis}
	},
	"gather elements": func(d *draw) graph.Op { return opr.GatherElements{Axis: d.byElements()} },
	"scatter elements": func(d *draw) graph.Op {
		axis := d.byElements()
		d.few(d.inputs[0].DType, d.inputs[1].Shape...)
		return opr.ScatterElements{Axis: axis, Reduction: d.reduction()}
	},
	"gather nd": func(d *draw) graph.Op {
		shape := d.few(d.anyType(), d.smallShape()...)
		batch := d.IntN(len(shape))
		extents := shape[batch:][:1+d.IntN(len(shape)-batch)]
		d.indices(extents, slices.Concat(shape[:batch], []int{d.extent(), len(extents)})...)
		return opr.GatherND{BatchAxes: batch}
	},
	"scatter nd": func(d *draw) graph.Op {
		shape, count := d.few(d.anyType(), d.smallShape()...), d.extent()
		depth := 1 + d.IntN(len(shape))
		d.indices(shape[:depth], count, depth)
		d.few(d.inputs[0].DType, append([]int{count}, shape[depth:]...)...)
		return opr.ScatterND{Reduction: d.reduction()}
	},
	"topk": func(d *draw) graph.Op {
		shape := d.smallShape()
		axis := d.IntN(len(shape))
		shape[axis] = oneOf(d, shape[axis], 300)
		d.extremes(d.anyType(), shape...)
		return opr.TopK{Axis: axis, K: 1 + d.IntN(shape[axis]), Smallest: d.coin()}
	},
	"cumsum": func(d *draw) graph.Op {
		shape := d.few(oneOf(d, formats.Float32, formats.Uint8, d.wideType(), d.wideType()), d.smallShape()...)
		return opr.CumSum{Axis: d.IntN(len(shape)), Exclusive: d.coin(), Reverse: d.coin()}
	},
	"interpolate": func(d *draw) graph.Op {
		shape := d.few(oneOf(d, formats.Float32, formats.Float64), d.smallShape()...)
		return opr.Interpolate{
			Axis: d.IntN(len(shape)), Size: d.extent(), Mode: oneOf(d, opr.Linear, opr.Cubic), CubicA: -0.75,
			Coordinates: oneOf(d, opr.HalfPixel, opr.AlignCorners, opr.Asymmetric), Antialias: d.coin(), ExcludeOutside: d.coin(),
		}
	},
	"roialign": func(d *draw) graph.Op {
		images, boxes := d.input(graph.Encoding{}, 2, d.channels(), 5, d.extent())[0], 1+d.IntN(4)
		d.inputs = append(d.inputs, d.filled(graph.Encoding{}, 12, boxes, 4))
		d.drawn(oneOf(d, formats.Int32, formats.Int64), []float64{0, float64(images - 1)}, boxes)
		return opr.RoiAlign{Mode: oneOf(d, opr.AveragePool, opr.MaxPool), Size: [2]int{2, 3}, SpatialScale: 0.5, Points: d.IntN(3), HalfPixel: d.coin()}
	},
}

// TestTypedKernelsConform also holds each of the operators to having a kernel.
func TestTypedKernelsConform(t *testing.T) {
	m := machine{isa: asm.Go}
	catalogue := m.catalogue(t)
	for _, name := range slices.Sorted(maps.Keys(typedCases)) {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(100) {
				d := &draw{Rand: rand.New(rand.NewPCG(seed, 1)), thin: seed%4 == 3}
				op := d.valid(t, typedCases[name])
				manyAxes := slices.ContainsFunc(d.inputs, func(t *graph.Tensor) bool { return len(t.Shape) > 4 })
				if slices.Contains(conform(t, m, catalogue, d, op), profiles.Reference) && !manyAxes {
					t.Errorf("seed %d: %+v on %v is left to the reference evaluator", seed, op, d.inputs[0].Type)
				}
			}
		})
	}
}

// anyType leaves out bfloat16, which only a plan has.
func (d *draw) anyType() formats.DType {
	return oneOf(d, slices.DeleteFunc(append(formats.DTypes(), formats.Float32), func(t formats.DType) bool { return t == formats.BFloat16 })...)
}

// wideType is one whose elements the vector kernels cannot read.
func (d *draw) wideType() formats.DType {
	return oneOf(d, slices.DeleteFunc(formats.DTypes(), func(t formats.DType) bool { return t.InFloat32() || t.Size() == 1 })...)
}

func (d *draw) smallShape() []int {
	shape := make([]int, oneOf(d, 1, 2, 3, 4, 4, 4, 5))
	for i := range shape {
		shape[i] = 1 + d.IntN(4)
	}
	shape[d.IntN(len(shape))] = d.extent()
	return shape
}

// thinned returns a shape that broadcasts to this one.
func (d *draw) thinned(shape []int) []int {
	shape = slices.Clone(shape[oneOf(d, 0, 0, 0, d.IntN(len(shape)+1)):])
	for i := range shape {
		shape[i] = oneOf(d, shape[i], shape[i], shape[i], 1)
	}
	return shape
}

// drawn adds an input whose elements are drawn from these.
func (d *draw) drawn(dtype formats.DType, from []float64, shape ...int) []int {
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: dtype}, Shape: shape})
	values := make([]float64, t.Shape.Size())
	for i := range values {
		values[i] = oneOf(d, from...)
	}
	t.SetFloat64s(values)
	d.inputs = append(d.inputs, t)
	return shape
}

// few adds an input of few distinct values, so that some are equal.
func (d *draw) few(dtype formats.DType, shape ...int) []int {
	return d.drawn(dtype, []float64{-2, -0.5, 0, 0, 1, 2, 3.25}, shape...)
}

func (d *draw) extremes(dtype formats.DType, shape ...int) {
	d.drawn(dtype, []float64{0, 1, -1, 1.00390625, 1.01171875, -2.5, 200, -129, 40000, 1<<24 + 1, -3e9, 1e19, 1e-40, math.Inf(1), math.NaN()}, shape...)
}

// indices adds an input whose consecutive elements index axes of those extents in turn.
func (d *draw) indices(extents []int, shape ...int) {
	d.drawn(oneOf(d, formats.Int32, formats.Int64), []float64{0}, shape...)
	t := d.inputs[len(d.inputs)-1]
	values := t.Float64s()
	for i := range values {
		extent := extents[i%len(extents)]
		values[i] = float64(d.IntN(2*extent) - extent)
	}
	t.SetFloat64s(values)
}

// byElements adds the data and the indices of a GatherElements, and returns its axis.
func (d *draw) byElements() int {
	shape := d.few(d.anyType(), d.smallShape()...)
	axis, picked := d.IntN(len(shape)), slices.Clone(shape)
	if i := d.IntN(len(shape)); d.coin() {
		picked[i] = 1 + d.IntN(shape[i])
	}
	picked[axis] = d.extent()
	d.indices([]int{shape[axis]}, picked...)
	return axis
}

func (d *draw) reduction() opr.Operation {
	return oneOf(d, "", "", opr.OpAdd, opr.OpMul, opr.OpMin, opr.OpMax)
}

func (d *draw) recurrent() graph.Op {
	r := opr.Recurrent{Cell: oneOf(d, opr.RNN, opr.GRU, opr.LSTM), Reverse: d.coin(), Clip: oneOf[float32](d, 0, 0, 0.7)}
	steps, batch, hidden, floats := 1+d.IntN(4), oneOf(d, 1, 1, 3), d.channels(), graph.Encoding{}
	r.Weight = d.filled(floats, 1/math.Sqrt(float64(hidden)), r.Cell.Gates()*hidden, hidden)
	if r.Cell == opr.GRU && d.coin() {
		r.ResetBias = d.filled(floats, 1, hidden)
	}
	if r.Coupled = r.Cell == opr.LSTM && d.coin(); r.Cell == opr.LSTM && d.coin() {
		r.Peepholes = d.filled(floats, 1, 3*hidden)
	}
	if d.coin() {
		r.Activations = r.Cell.Activations()
		r.Activations[d.IntN(len(r.Activations))] = opr.Activation(oneOf(d, opr.ReLU, opr.HardSigmoid, opr.ELU))
	}
	d.input(floats, steps, batch, r.Cell.Gates()*hidden)
	if d.input(floats, r.Cell.States(), batch, hidden); d.coin() {
		d.drawn(formats.Int32, []float64{0, 1, float64(steps - 1), float64(steps)}, batch)
	}
	return r
}
