package portable

import (
	"cmp"
	"math"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// RoiAlign prepares a task.RoiAlign. It finds each point's taps once for a line of channels.
func RoiAlign(task.Task) Kernel { return Kernel{bindRoiAlign, lineScratch} }

func bindRoiAlign(tile task.Task) Call {
	op, e := tile.Op.(task.RoiAlign), newEpilogue(tile)
	in, boxes, images := &e.In[0], &e.In[1], &e.In[2]
	return func(buffers [][]byte, scratch []byte) (err error) {
		lines(task.Whole(e.Out.Shape), task.C, lineLength, func(at task.Index, n int) {
			number := e.Origin[task.N] + at[task.N]
			image := raw.Get(images.DType, memory(images, buffers), number)
			if image < 0 || image >= float64(in.Shape[task.N]) {
				err = raw.IndexErrorf("index %.0f is outside the batch of %d images", image, in.Shape[task.N])
				return
			}
			box := raw.Slice[float32](memory(boxes, buffers))[4*number:]
			down, across := op.Divide(box[1], box[3], e.Out.Shape[task.H]), op.Divide(box[0], box[2], e.Out.Shape[task.W])
			poolBin(values(scratch, n), op.Max, in, raw.Slice[float32](memory(in, buffers))[int(image)*in.Strides[task.N]:], at, down, across)
			e.finish(at, task.C, n, buffers, scratch)
		})
		return cmp.Or(err, e.done(buffers))
	}
}

// poolBin fills dst with one bin's results for the channels from at's on.
func poolBin(dst []float32, greatest bool, in *task.View, image []float32, at task.Index, down, across sample.Bins) {
	points := down.Points * across.Points
	clear(dst)
	for i := 0; greatest && points > 0 && i < len(dst); i++ {
		dst[i] = float32(math.Inf(-1))
	}
	for point := range points {
		rows, inRows := down.At(at[task.H], point/across.Points, in.Shape[task.H])
		columns, inColumns := across.At(at[task.W], point%across.Points, in.Shape[task.W])
		if !inRows || !inColumns {
			for i := 0; greatest && i < len(dst); i++ {
				dst[i] = max(dst[i], 0)
			}
			continue
		}
		w := sample.Weights(rows, columns)
		top, bottom, left, right := rows.Low*in.Strides[task.H], rows.High*in.Strides[task.H], columns.Low*in.Strides[task.W], columns.High*in.Strides[task.W]
		for channel, rest := at, dst; len(rest) > 0; {
			n, step := run(in, channel, task.C, len(rest))
			x := image[in.Along(task.C, channel[task.C]):]
			if step == 1 && !greatest {
				addBlend(rest[:n], w, x[top+left:], x[top+right:], x[bottom+left:], x[bottom+right:])
			}
			for i := 0; i < n && (step != 1 || greatest); i++ {
				a, b, c, d := w[0]*x[i*step+top+left], w[1]*x[i*step+top+right], w[2]*x[i*step+bottom+left], w[3]*x[i*step+bottom+right]
				if greatest {
					rest[i] = max(rest[i], a, b, c, d)
				} else {
					rest[i] += a + b + c + d
				}
			}
			channel[task.C], rest = channel[task.C]+n, rest[n:]
		}
	}
	if !greatest && points > 1 {
		scale(dst, 1/float32(points))
	}
}

// addBlend adds four weighted lines to dst. Slices of one length spare the loop its bounds checks.
func addBlend(dst []float32, w [4]float32, a, b, c, d []float32) {
	a, b, c, d = a[:len(dst)], b[:len(dst)], c[:len(dst)], d[:len(dst)]
	wa, wb, wc, wd := w[0], w[1], w[2], w[3]
	for i := range dst {
		dst[i] += wa*a[i] + wb*b[i] + wc*c[i] + wd*d[i]
	}
}
