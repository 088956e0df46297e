package codegen

import (
	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A filter packs a convolution's constants, with zeros up to a number of output channels.
//
// Floats are packed in the input's type. A quantized weight less its zero point may need nine
// bits, so it is split into a signed byte and a remainder that its whole channel shares.
type filter struct {
	task.Filter
	x        *task.View
	channels int
	// rows and columns list the taps to pack.
	rows, columns []int
}

func newFilter(op task.Conv, x *task.View, channels int) filter {
	return filter{op.Filter, x, channels, lists.Count(op.Window[0].Kernel), lists.Count(op.Window[1].Kernel)}
}

func (f *filter) quantized() bool { return f.x.DType.IsByte() }

func (f *filter) dtype() formats.DType {
	if f.quantized() {
		return formats.Int8
	}
	return f.x.DType
}

// signOffset is what is subtracted to make a stored byte signed.
func signOffset(d formats.DType) int32 {
	if d == formats.Uint8 {
		return 128
	}
	return 0
}

// each visits the weights: by tap, and by where each is in Weights.
func (f *filter) each(visit func(output, input, tap, at int)) {
	for output := range f.Outputs {
		for input := range f.Inputs / f.Groups {
			for i, ky := range f.rows {
				for j, kx := range f.columns {
					visit(output, input, i*len(f.columns)+j, f.WeightAt(output, input, ky, kx))
				}
			}
		}
	}
}

func (f *filter) signed(at int) int8 { return int8(int32(f.Weights[at]) - signOffset(f.WeightType)) }

func (f *filter) remainder(channel int) int32 { return signOffset(f.WeightType) - f.Zero(channel) }

// packed returns so many elements, with each weight where place puts it.
func (f *filter) packed(elements int, place func(output, input, tap int) int) []byte {
	data := raw.Aligned(elements * f.dtype().Size())
	floats, singles, halves := raw.Slice[float32](f.Weights), raw.Slice[float32](data), raw.Slice[float16.Float16](data)
	f.each(func(output, input, tap, at int) {
		i := place(output, input, tap)
		switch f.dtype() {
		case formats.Float32:
			singles[i] = floats[at]
		case formats.Float16:
			halves[i] = float16.Fromfloat32(floats[at])
		case formats.Int8:
			data[i] = byte(f.signed(at))
		default:
			panic("codegen: no packing for weights of " + f.dtype().String()) // the kernel does not fit
		}
	})
	return data
}

// bias returns the bias of a kernel that takes the zero point from each input.
func (f *filter) bias() []byte {
	data := raw.Aligned(4 * f.channels)
	copy(data, f.Bias)
	return data
}

// packedBias returns the bias of a kernel that multiplies packed words, depth elements for each output.
// Such a kernel leaves the zero point in its inputs, padding included, so its share is taken off here.
func (f *filter) packedBias(depth int, zero int32) []byte {
	data := f.bias()
	if !f.quantized() {
		return data
	}
	bias := raw.Slice[int32](data)
	f.each(func(output, _, _, at int) { bias[output] -= zero * int32(f.signed(at)) })
	for output := range f.Outputs {
		bias[output] -= zero * f.remainder(output) * int32(depth)
	}
	return data
}

// signedZero returns the input's zero point once its bytes are made signed, as dot4 takes them.
func (f *filter) signedZero() int32 { return f.x.Zero - signOffset(f.x.DType) }

// perChannel returns a constant with the output's shape and a value for each packed channel.
func (f *filter) perChannel(d formats.DType, data []byte, out *task.View) task.View {
	v := flat(task.View{DType: d, Data: data}, f.channels)
	v.Shape = out.Shape
	v.Shape[task.C] = f.channels
	return v
}

// accumulators declares a convolution's accumulators and epilogue. The remainders are read so many channels at a time.
func (b *builder) accumulators(t task.Task, f *filter, bias []byte, a access, channels int) {
	b.epilogue(b.biased(t, f, bias, a, channels), a)
}

// biased declares a convolution's accumulators, bias and remainders, and returns the task whose post-ops come after them.
func (b *builder) biased(t task.Task, f *filter, bias []byte, a access, channels int) *task.Task {
	accumulator, biasType := "float", formats.Float32
	if f.quantized() {
		accumulator, biasType, t = "u32", formats.Int32, f.scaled(t)
	}
	b.macro("ACCUMULATOR", accumulator)
	b.input("bias", f.perChannel(biasType, bias, &t.Out), a)

	needed := f.quantized() && !f.Narrow
	b.flag("REMAINDERS", needed)
	if !needed {
		b.zeros("remainders", formats.Int32, channels)
		return &t
	}
	remainders := make([]int32, f.channels)
	for output := range f.Outputs {
		remainders[output] = f.remainder(output)
	}
	b.table("remainders", formats.Int32, raw.Bytes(remainders), channels)
	return &t
}

// scaled returns a quantized task with its multipliers as the first post-op.
func (f *filter) scaled(t task.Task) task.Task {
	t = t.Requantized(func(multipliers []float32) task.View {
		padded := append(multipliers, make([]float32, f.channels-f.Outputs)...)
		return f.perChannel(formats.Float32, raw.Bytes(padded), &t.Out)
	})
	if len(t.Post) > 1 && t.Post[1].Func == "clip" {
		t.Post[1].Func = saturate // a scaled sum is never NaN
	}
	return t
}
