package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Paired products use Winograd's inner-product identity of 1968,
//
//	x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1
//
// whose last two terms belong to one pixel and to one output channel, and so are summed once. Two
// thirds of the depth go this way and a third the plain way: three products for two multiply-adds
// and two adds. On a core whose adders are pipes of their own, that is 1.5 times the multiply-add peak.
//
//	for each image
//		for each cache block of MC pixels
//			rows = the scaled inputs under each pixel's window   // paired_inputs.go
//			for each run of panels
//				out = epilogue(rows x weights)                   // paired_gemm.go

func init() { register(newPaired, "paired") }

// pairedProduct emits the calls for products of one depth.
type pairedProduct struct {
	*Builder
	*pairedLayout
	// scaling prepares the inputs, and multiplying has the post-ops.
	scaling, multiplying *stage
}

func (b *Builder) newPairedProduct(s, multiplying *stage) *pairedProduct {
	return &pairedProduct{b, newPairedLayout(s.PairedDepth(), s.Out.Shape[axisC], s.Lanes, s.NR), b.innerStage(s), multiplying}
}

func newPaired(b *Builder, s *stage) func(task.Task) {
	op, p := s.Op.(task.Conv), b.newPairedProduct(s, s)
	s.limitsOwnCalls = true
	s.alignChannels(p.width)
	weights := b.reserveFilter(s, &op.Filter, []any{p.pairedLayout, op.Window[1].Kernel}, p.bytes(), func(dst []byte) { p.pack(raw.Slice[float32](dst), &op) })
	return func(tile task.Task) {
		images(asOneRow(tile), func(image task.Task) {
			b.eachBlock(s, &image, s.MC, byPixel, func(box task.Box, first bool) {
				block := image.Tile(box)
				cycles := s.cycles * float64(box.Shape().Size()) / float64(s.Out.Shape.Size())
				// Weights that the last block left in L2 need no prefetching.
				p.emit(block, block.Op.(task.Conv).Window, weights, int(cycles/b.LongestCall)+1, first || p.bytes() > b.Caches.L2/2)
			})
		})
	}
}

func (p *pairedProduct) pack(dst []float32, op *task.Conv) {
	t, b := p.newTransposer(p.multiplying, op), p.newBalancer()
	offsets := offsetsOf(op, func(input, ky, kx int) int { return int(b.offsets[(ky*op.Window[1].Kernel+kx)*op.Inputs+input]) })
	for _, outputs := range (span{To: op.Outputs}).Chunks(p.width) {
		panel := dst[p.panelAt(outputs.From)/4:]
		t.transpose(panel, outputs, 0, offsets)
		clear(panel[:p.width])
		if len(op.Bias) > 0 {
			copy(panel[(p.rows-1)*p.width:], raw.Slice[float32](op.Bias)[outputs.From:outputs.To])
		}
	}
	b.balance(dst)
}

// emit appends the calls for one cache block, with its channels in so many calls. It takes scratch from the top.
func (p *pairedProduct) emit(block task.Task, w task.Window, weights, calls int, cold bool) {
	shape, floats := block.Out.Shape, p.rowFloats()
	rows := task.View{
		Shape: index{1, p.depth, shape[axisH], shape[axisW]}, Strides: index{0, 1, shape[axisW] * floats, floats}, Block: 1,
		Buffer: scratch, Offset: p.allocScratch(4 * floats * task.RoundUp(shape[axisH]*shape[axisW], p.lanes)),
	}
	p.callInputs(&block, rows, w, weights)
	block.Op, block.In = task.Conv{Window: task.Point, Filter: task.Filter{Groups: 1, Inputs: p.depth}}, append([]task.View{rows}, block.In[1:]...)
	block = asOneRow(block)
	whole := task.Whole(block.Out.Shape)
	for _, channels := range whole[axisC].Split(calls, max(p.multiplying.alignment[axisC], p.width)) {
		part := block.Tile(whole.With(axisC, channels))
		p.callProducts(&part, weights+p.panelAt(part.Origin[axisC]), cold)
	}
}
