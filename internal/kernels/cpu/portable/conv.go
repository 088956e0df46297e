package portable

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// filter holds each output channel's weights by input channel of its group, row and column.
type filter[T number] struct {
	weights, bias []T
	multipliers   []float32 // nil for floats
}

// isInOrder reports whether a convolution's weights are stored as a filter holds them.
func isInOrder(op task.Conv) bool {
	return !op.Window[0].Transposed && op.WeightAt(0, 1, 0, 0)-op.WeightAt(0, 0, 0, 0) == op.Taps()
}

func floatWeights(op task.Conv) filter[float32] {
	weights := raw.Slice[float32](op.Weights)
	if !isInOrder(op) {
		stored := weights
		weights = reordered(op, func(_, i int) float32 { return stored[i] })
	}
	return filter[float32]{weights: weights, bias: raw.Slice[float32](op.Bias)}
}

func integerWeights(op task.Conv) filter[int32] {
	f := filter[int32]{bias: raw.Slice[int32](op.Bias), multipliers: op.Multipliers()}
	f.weights = reordered(op, func(output, i int) int32 { return op.Integer(i, op.Zero(output)) })
	return f
}

func reordered[T number](op task.Conv, weight func(output, i int) T) []T {
	shape := task.Index{op.Outputs, op.Inputs / op.Groups, op.Rows(), op.Window[1].Kernel}
	weights := make([]T, shape.Size())
	lines(task.Whole(shape), task.W, 1, func(at task.Index, _ int) {
		weights[((at[0]*shape[1]+at[1])*shape[2]+at[2])*shape[3]+at[3]] = weight(at[0], op.WeightAt(at[0], at[1], at[2], at[3]))
	})
	return weights
}

// value turns one channel's sum of products into what the post-ops start from.
func (f *filter[T]) value(sum T, channel int) float32 {
	if f.bias != nil {
		sum += f.bias[channel]
	}
	if f.multipliers != nil {
		return float32(sum) * f.multipliers[channel]
	}
	return float32(sum)
}

// A tile of so many pixels by two channels fits the scalar registers of every architecture.
const tilePixels = 4

func newConv[T number](op task.Conv, f filter[T]) Kernel {
	if op.Groups == op.Inputs {
		return Kernel{f.bindDepthwise, lineScratch}
	}
	depth := op.Inputs / op.Groups * op.Taps()
	return Kernel{f.bindDense, lineScratch + 4*(tilePixels*(depth+lineLength)+op.Inputs)}
}

// bindDense gathers the inputs under a few pixels' windows, which makes the rest a matrix product.
func (f filter[T]) bindDense(tile task.Task) Call {
	e, op := newEpilogue(tile), tile.Op.(task.Conv)
	first, outputs, depth := tile.Origin[task.C], op.Outputs/op.Groups, op.Inputs/op.Groups*op.Taps()
	row := task.Whole(tile.Out.Shape).With(task.C, task.Span{To: 1})
	return func(buffers [][]byte, scratch []byte) error {
		room := raw.Slice[T](scratch[lineScratch:])
		patches, sums, pixel := room[:tilePixels*depth], room[tilePixels*depth:][:tilePixels*lineLength], room[tilePixels*(depth+lineLength):]
		lines(row, task.W, tilePixels, func(at task.Index, pixels int) {
			for at[task.C] < e.Out.Shape[task.C] {
				channel := first + at[task.C]
				n := min(lineLength, e.Out.Shape[task.C]-at[task.C], outputs-channel%outputs)
				if at[task.C] == 0 || channel%outputs == 0 {
					inputs := op.Reads(task.Span{From: channel, To: channel + 1})
					source := at
					source[task.C] = inputs.From
					gatherPatches(patches[:pixels*depth], pixel[:inputs.Len()], &e.In[0], memory(&e.In[0], buffers), &op, source)
				}
				multiply(sums, patches, f.weights[channel*depth:][:n*depth], depth)
				for p, out := 0, at; p < pixels; p, out[task.W] = p+1, out[task.W]+1 {
					for i, dst := 0, values(scratch, n); i < n; i++ {
						dst[i] = f.value(sums[i*tilePixels+p], channel+i)
					}
					e.finish(out, task.C, n, buffers, scratch)
				}
				at[task.C] += n
			}
		})
		return e.done(buffers)
	}
}

// gatherPatches fills one patch for each output pixel from at on, with len(pixel) channels from at's.
func gatherPatches[T number](patches, pixel []T, in *task.View, data []byte, op *task.Conv, at task.Index) {
	w, taps := &op.Window, op.Taps()
	clear(patches)
	for plane := range op.Depth.Planes(at[task.N], in.Shape[task.N]) {
		for column, patch := at[task.W], patches; len(patch) > 0; column, patch = column+1, patch[taps*len(pixel):] {
			for tap := range w.Taps() {
				y, okY := w[0].Tap(at[task.H], tap/w[1].Kernel)
				x, okX := w[1].Tap(column, tap%w[1].Kernel)
				if !okY || !okX || y < 0 || y >= in.Shape[task.H] || x < 0 || x >= in.Shape[task.W] {
					continue
				}
				read(pixel, in, data, task.Index{plane.Input, at[task.C], y, x}, task.C)
				for i, v := range pixel {
					patch[i*taps+plane.Tap*w.Taps()+tap] = v
				}
			}
		}
	}
}

// multiply sets sums[channel*tilePixels+pixel] to the product of a row of weights and a patch.
func multiply[T number](sums, patches, weights []T, depth int) {
	p0, p1, p2, p3 := patches[:depth], patches[depth:][:depth], patches[2*depth:][:depth], patches[3*depth:][:depth]
	for ; len(weights) > 0; sums = sums[2*tilePixels:] {
		u, v := weights[:depth], weights[:depth]
		weights = weights[depth:]
		if len(weights) > 0 {
			v, weights = weights[:depth], weights[depth:]
		}
		var u0, u1, u2, u3, v0, v1, v2, v3 T
		for k, a := range u {
			b := v[k]
			u0, v0 = u0+a*p0[k], v0+b*p0[k]
			u1, v1 = u1+a*p1[k], v1+b*p1[k]
			u2, v2 = u2+a*p2[k], v2+b*p2[k]
			u3, v3 = u3+a*p3[k], v3+b*p3[k]
		}
		*(*[2 * tilePixels]T)(sums) = [...]T{u0, u1, u2, u3, v0, v1, v2, v3}
	}
}

func bindMatMul(tile task.Task) Call {
	e := newEpilogue(tile)
	a, b := &e.In[0], &e.In[1]
	return e.byLines(task.C, func(dst []float32, at task.Index, buffers [][]byte, scratch []byte) {
		clear(dst)
		row := spare(scratch, len(dst))
		var factor [1]float32
		sums, exact := words(dst), a.DType.IsByte()
		for k := range a.Shape[task.C] {
			read(factor[:], a, memory(a, buffers), task.Index{at[task.N], k, at[task.H], at[task.W]}, task.W)
			read(row, b, memory(b, buffers), task.Index{at[task.N], at[task.C], at[task.H], k}, task.C)
			if exact {
				for i, v := range row {
					sums[i] += uint32(int32(factor[0] * v))
				}
				continue
			}
			for i, v := range row {
				dst[i] += factor[0] * v
			}
		}
		if exact {
			unary(asm.ToFloat, dst, dst)
		}
	})
}
