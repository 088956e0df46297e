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

func newMatMul(b *Builder, s *stage) func(task.Task) {
	s.limitsOwnCalls = true
	s.alignChannels(s.NR * s.Lanes)
	pack := newMap(b, b.innerStage(s))
	return func(tile task.Task) {
		depth := tile.In[0].Shape[axisC]
		p := s.newPanels(panels{kernel: [2]int{1, 1}}, &tile.In[0], tile.Out.Shape[axisC], func(span) span { return span{To: depth} })
		images(tile, func(image task.Task) {
			whole := task.Whole(image.Out.Shape)
			for _, h := range whole[axisH].Chunks(1) {
				matrix := image.Tile(whole.With(axisH, h))
				packed := task.View{
					Shape: matrix.In[1].Shape, Block: p.width, Strides: index{axisC: depth * p.width, axisW: p.width},
					Buffer: scratch, Offset: b.allocScratch(p.bytes),
				}
				b.scratchTop += p.bytes
				pack(task.Relayout(matrix.In[1], packed))
				b.scratchTop -= p.bytes
				matrix.Origin = index{}
				for _, box := range s.cacheBlocks(matrix.Out.Shape) {
					part := matrix.Tile(box)
					b.callGEMM(s, p, &part, task.Point, address{scratch, packed.Offset}, false)
				}
			}
		})
	}
}
