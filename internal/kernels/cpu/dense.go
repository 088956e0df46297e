package cpu

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels"
)

// dense runs an ordinary convolution as products.
type dense struct {
	*Builder
	*stage
	panels *panels
	offset int
}

func newDense(b *Builder, s *stage) func(kernels.Task) {
	op := s.Op.(kernels.Conv)
	all := func(n int) []int {
		taps := make([]int, n)
		for i := range taps {
			taps[i] = i
		}
		return taps
	}
	return b.prepareDense(s, [2][]int{all(op.Window[0].Kernel), all(op.Window[1].Kernel)}).emit
}

func (b *Builder) prepareDense(s *stage, taps [2][]int) *dense {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	d := &dense{Builder: b, stage: s}
	d.panels, d.offset = b.packFilter(s, s.Op.(kernels.Conv), taps)
	return d
}

func (d *dense) emit(cut kernels.Task) {
	op := cut.Op.(kernels.Conv)
	sameShape := func(axis int) bool { return cut.In[0].Shape[axis] == cut.Out.Shape[axis] }
	if op.Window == kernels.Point && sameShape(axisH) && sameShape(axisW) {
		// All the pixels make one long row, as far as the views allow.
		if merged, ok := cut.Merged(axisH, axisW); ok {
			cut, _ = merged.Merged(axisN, axisW)
		}
	}
	images(cut, func(image kernels.Task) {
		for i, box := range d.chunks(image.Out.Shape) {
			// Weights that the last chunk left in the second cache need no prefetching.
			cold := i == 0 || d.panels.bytes > d.Caches.L2/2
			cycles := d.cycles * float64(box.Shape().Size()) / float64(d.Out.Shape.Size())
			for _, channels := range box[axisC].Split(int(cycles/longestCall)+1, d.grain[axisC]) {
				part := image.Cut(box.With(axisC, channels))
				first := d.offset + d.panels.all[part.Origin[axisC]/d.panels.width].offset
				d.callProduct(d.stage, d.panels, &part, part.Op.(kernels.Conv).Window, address{constants, first}, cold)
			}
		}
	})
}

// chunks cuts an image into boxes of about Chunk pixels: whole rows, or parts of one.
func (s *stage) chunks(shape index) (boxes []kernels.Box) {
	whole := kernels.Whole(shape)
	pieces := func(extent, size int) int { return max((extent+size/2)/size, 1) }
	for _, rows := range whole[axisH].Split(pieces(shape[axisH], max(s.Chunk/shape[axisW], 1)), 1) {
		for _, columns := range whole[axisW].Split(pieces(shape[axisW], s.Chunk), s.Columns) {
			boxes = append(boxes, whole.With(axisH, rows).With(axisW, columns))
		}
	}
	return boxes
}

// newBackward splits a transposed convolution by stride phase. Each phase is an ordinary
// convolution with some of the taps, which writes every so many pixels.
func newBackward(b *Builder, s *stage) func(kernels.Task) {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	phases := map[[2]int]*dense{}
	emit := func(cut kernels.Task, phase [2]int) {
		op := cut.Op.(kernels.Conv)
		var taps [2][]int
		key := [2]int{-1, -1}
		for i, slide := range op.Window {
			if op.Window[i], taps[i] = slide.Phase(phase[i]); len(taps[i]) > 0 {
				key[i] = slices.Min(taps[i])
			}
			cut = cut.Change(1, func(v *kernels.View) {
				axis := axisH + i
				v.Offset += phase[i] * v.Strides[axis] * v.DType.Size()
				v.Shape[axis], v.Strides[axis] = kernels.CeilDiv(v.Shape[axis]-phase[i], slide.Stride), v.Strides[axis]*slide.Stride
			})
		}
		if phases[key] == nil {
			phases[key] = b.prepareDense(s, taps)
		}
		cut.Op = op
		phases[key].emit(cut)
	}
	return func(cut kernels.Task) {
		w, whole := cut.Op.(kernels.Conv).Window, kernels.Whole(cut.Out.Shape)
		// The phases of a few rows follow each other, since they share cache lines.
		for _, rows := range whole[axisH].Chunks(w[0].Stride * max(s.Chunk*w[1].Stride/whole[axisW].Len(), 1)) {
			part := cut.Cut(whole.With(axisH, rows))
			for y := range min(w[0].Stride, rows.Len()) {
				for x := range min(w[1].Stride, whole[axisW].Len()) {
					emit(part, [2]int{y, x})
				}
			}
		}
	}
}

// newMatMul packs the second matrix while the program runs, which is a relayout into wide blocks.
func newMatMul(b *Builder, s *stage) func(kernels.Task) {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	b.stages++
	packing := &stage{Stage: s.Stage, id: b.stages}
	packing.Post = nil
	pack := newMap(b, packing)
	return func(cut kernels.Task) {
		depth := cut.In[0].Shape[axisC]
		p := s.newPanels(panels{kernel: [2]int{1, 1}}, &cut.In[0], cut.Out.Shape[axisC], func(span) span { return span{To: depth} })
		images(cut, func(image kernels.Task) {
			whole := kernels.Whole(image.Out.Shape)
			for _, h := range whole[axisH].Chunks(1) {
				matrix := image.Cut(whole.With(axisH, h))
				packed := kernels.View{
					Shape: matrix.In[1].Shape, Block: p.width, Strides: index{axisC: depth * p.width, axisW: p.width},
					Buffer: scratch, Offset: b.borrow(p.bytes),
				}
				b.scratchTop += p.bytes
				pack(kernels.Relayout(matrix.In[1], packed))
				b.scratchTop -= p.bytes
				matrix.Origin = index{}
				for _, box := range s.chunks(matrix.Out.Shape) {
					part := matrix.Cut(box)
					b.callProduct(s, p, &part, kernels.Point, address{scratch, packed.Offset}, false)
				}
			}
		})
	}
}
