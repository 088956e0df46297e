package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// MatMul packs its second matrix while the program runs, which is a relayout into wide blocks.
//
//	for each matrix of the batch
//		scratch = pack(B) in panels of NR vectors
//		for each cache block of MC rows of A
//			call the routine of gemm.go

func init() { register(newMatMul, "matmul") }

func newMatMul(b *Builder, s *stage) func(task.Task) {
	s.limitsOwnCalls = true
	s.alignChannels(s.NR * s.Lanes)
	var m matrixProduct = &floatProduct{b, s, newMap(b, b.innerStage(s))}
	if s.SumsIntegers() {
		m = newByteProduct(b, s)
	}
	return func(tile task.Task) {
		images(tile, func(image task.Task) {
			whole := task.Whole(image.Out.Shape)
			b.eachAlike(whole[axisH].Len(), func(h int) {
				matrix := image.Tile(whole.With(axisH, span{From: h, To: h + 1}))
				p := m.panels(&matrix)
				packed := address{scratch, b.allocScratch(p.bytes)}
				b.scratchTop += p.bytes
				m.pack(matrix.In[1], p, packed)
				matrix.Origin = index{}
				b.eachBlock(s, &matrix, s.MC, byPixel, func(box task.Box, _ bool) { m.multiply(matrix.Tile(box), p, packed) })
				b.scratchTop -= p.bytes
			})
		})
	}
}

// matrixProduct is the steps of a MatMul in one element type.
type matrixProduct interface {
	panels(matrix *task.Task) *panels
	pack(second task.View, p *panels, to address)
	multiply(block task.Task, p *panels, packed address)
}

type floatProduct struct {
	*Builder
	*stage
	relayout func(task.Task)
}

func (m *floatProduct) panels(matrix *task.Task) *panels {
	return m.newPanels(panels{kernel: [2]int{1, 1}}, &matrix.In[0], matrix.Out.Shape[axisC], readsAll(matrix.In[0].Shape[axisC]))
}

func (m *floatProduct) pack(second task.View, p *panels, to address) {
	m.relayout(task.Relayout(second, task.View{
		Shape: second.Shape, Block: p.width, Strides: index{axisC: second.Shape[axisW] * p.width, axisW: p.width},
		Buffer: to.buffer, Offset: to.offset,
	}))
}

func (m *floatProduct) multiply(block task.Task, p *panels, packed address) {
	m.callGEMM(m.stage, p, &block, task.Point, packed, false)
}
