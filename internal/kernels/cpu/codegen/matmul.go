package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// newMatMul packs the second matrix while the program runs, which is a relayout into wide blocks.
func newMatMul(b *Builder, s *stage) func(task.Task) {
	s.paced = true
	s.alignChannels(s.Vectors * s.Lanes)
	pack := newMap(b, b.innerStage(s))
	return func(cut task.Task) {
		depth := cut.In[0].Shape[axisC]
		p := s.newPanels(panels{kernel: [2]int{1, 1}}, &cut.In[0], cut.Out.Shape[axisC], func(span) span { return span{To: depth} })
		images(cut, func(image task.Task) {
			whole := task.Whole(image.Out.Shape)
			for _, h := range whole[axisH].Chunks(1) {
				matrix := image.Tile(whole.With(axisH, h))
				packed := task.View{
					Shape: matrix.In[1].Shape, Block: p.width, Strides: index{axisC: depth * p.width, axisW: p.width},
					Buffer: scratch, Offset: b.borrow(p.bytes),
				}
				b.scratchTop += p.bytes
				pack(task.Relayout(matrix.In[1], packed))
				b.scratchTop -= p.bytes
				matrix.Origin = index{}
				for _, box := range s.chunks(matrix.Out.Shape) {
					part := matrix.Tile(box)
					b.callProduct(s, p, &part, task.Point, address{scratch, packed.Offset}, false)
				}
			}
		})
	}
}
