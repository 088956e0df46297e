package codegen

import (
	"math/bits"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Winograd's algorithm for tiles of 2 or 4 outputs along each axis, after Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks" (2016). The filter is transformed once, as U = G g Gt.
//
//	for each cache block of MC Winograd tiles
//		V[point][tile][:] = Bt d B				 // winograd_tiles.go
//		for each point                             // 16 or 36 for a 3x3
//			M[point] = V[point] x U[point]		 // gemm.go
//		out = epilogue(At M A)					 // winograd_tiles.go
//
// In a volume a block has tiles of several slices, and each point's GEMM is a convolution along them.

// winograd is a convolution whose transformed weights have their place.
type winograd struct {
	*Builder
	*stage
	// down and across are the transforms along H and W.
	down, across transform
	// gemmStage is the stage that multiplies, which has no post-ops.
	gemmStage *stage
	// The weights are in panels or, if paired is not nil, in its layout.
	panels *panels
	paired *pairedProduct
	// weights is the offset of the first point's panels, and bias that of the biases.
	weights, bias int
}

func init() { register(newWinograd, "winograd2", "winograd4", "pairedwinograd2", "pairedwinograd4") }

func newWinograd(b *Builder, s *stage) func(task.Task) {
	op, axes := s.Op.(task.Conv), s.WinogradAxes()
	w := &winograd{Builder: b, stage: s, down: newTransform(axes[0]), across: newTransform(axes[1]), gemmStage: b.innerStage(s)}
	w.gemmStage.keepsIntegers = true
	s.limitsOwnCalls, s.alignment[axisH], s.alignment[axisW] = true, w.down.Outputs, w.across.Outputs
	s.alignChannels(s.NR * s.Lanes)
	w.panels = s.newPanels(panels{kernel: [2]int{op.Planes(), 1}}, &task.View{Block: 1}, op.Outputs, op.Reads)
	w.bias = b.reserve(4*op.Outputs, func(dst []byte) { w.packBias(raw.Slice[uint32](dst), op) })
	if s.IsPaired() {
		w.paired = b.newPairedProduct(s, w.gemmStage)
		w.weights = b.reserveFilter(s, &op.Filter, []any{axes, w.paired.pairedLayout}, w.points()*w.paired.bytes(), func(dst []byte) { w.packPaired(raw.Slice[float32](dst), op) })
	} else {
		w.weights = b.reserveFilter(s, &op.Filter, []any{axes, w.panels}, w.points()*w.panels.bytes, func(dst []byte) { w.packWeights(dst, op) })
	}
	return w.emit
}

func (w *winograd) points() int { return w.down.Points * w.across.Points }

// On bytes, the filter's transform is doubled along each axis to stay whole, so sums come out
// four times too large. With no arithmetic shift, they are made positive, shifted, and then
// given a bias that takes the offset back.
const (
	integerScale  = 4
	integerOffset = 1 << 31
)

func (w *winograd) packBias(dst []uint32, op task.Conv) {
	for output := range dst {
		dst[output] = op.BiasBits(output)
		if w.KR == 1 {
			continue
		}
		sum := int32(0)
		for input := range op.Inputs {
			first := op.WeightAt(output, input, 0, 0)
			for tap := range op.Taps() {
				sum += op.Integer(first+tap, op.Zero(output))
			}
		}
		dst[output] -= uint32(sum*w.In[0].Zero) + integerOffset/integerScale
	}
}

func (w *winograd) packWeights(dst []byte, op task.Conv) {
	offsets := make([]int32, op.Planes()*op.Inputs)
	for k := range offsets {
		offsets[k] = int32(w.panels.position(&w.panels.all[0], k/op.Inputs, 0, k%op.Inputs/w.KR))
	}
	panelAt := func(output int) int { return w.panels.all[output/w.panels.width].offset }
	if w.KR == 1 {
		w.transformFloats(raw.Slice[float32](dst), &op, w.panels.bytes, panelAt, offsets)
		return
	}
	k := packer{packerLayout: packerLayout{group: w.KR, split: w.ISA.Traits().ByLane}}
	for _, outputs := range (span{To: op.Outputs}).Chunks(w.panels.width) {
		panel := dst[panelAt(outputs.From):]
		for term, offset := range offsets {
			plane, input := term/op.Inputs, term%op.Inputs
			for output := outputs.From; output < outputs.To; output++ {
				for point, v := range transformIntegers(&op.Filter, op.WeightAt(output, input, 3*plane, 0), op.Zero(output)) {
					k.put(panel[point*w.panels.bytes+int(offset):], output-outputs.From, input%w.KR, v)
				}
			}
		}
	}
}

// transformIntegers returns integerScale times F(2x2, 3x3) of the taps that start at first.
func transformIntegers(f *task.Filter, first int, zero int32) (points [16]int32) {
	doubled := func(a, b, c int32) [4]int32 { return [4]int32{2 * a, a + b + c, a - b + c, 2 * c} }
	var columns [3][4]int32
	for kx := range columns {
		columns[kx] = doubled(f.Integer(first+kx, zero), f.Integer(first+3+kx, zero), f.Integer(first+6+kx, zero))
	}
	for y := range 4 {
		*(*[4]int32)(points[4*y:]) = doubled(columns[0][y], columns[1][y], columns[2][y])
	}
	return points
}

func (w *winograd) packPaired(dst []float32, op task.Conv) {
	b, floats := w.paired.newBalancer(), w.paired.bytes()/4
	w.transformFloats(dst, &op, w.paired.bytes(), w.paired.panelAt, b.offsets)
	for point := range w.points() {
		b.balance(dst[point*floats:][:floats])
	}
}

func (w *winograd) emit(tile task.Task) {
	whole := task.Whole(tile.Out.Shape)
	slices, tiles := w.WinogradBlock()
	for _, run := range whole[axisN].Tiles(slices) {
		part := tile.Tile(whole.With(axisN, run))
		w.eachBlock(w.stage, &part, tiles, [2]int{w.down.Outputs, w.across.Outputs}, func(box task.Box, _ bool) { w.emitBlock(part.Tile(box)) })
	}
}

// emitBlock needs scratch for a slot for each point, and one more: each GEMM writes over the slot
// of the point before, so that the cache holds half as much.
func (w *winograd) emitBlock(block task.Task) {
	in, out := block.In[0], block.Out
	count := task.CeilDiv(out.Shape[axisH], w.down.Outputs) * task.CeilDiv(out.Shape[axisW], w.across.Outputs)
	matrix := func(channels, slices int) task.View {
		stride := task.Unaliased(task.RoundUp(channels, w.Lanes), 4)
		v := task.View{Shape: index{1, channels, slices, count}, Strides: index{axisC: 1, axisW: stride}, Block: 1, Buffer: scratch}
		if slices > 1 {
			v.Strides[axisH] = count * stride
		}
		return v
	}
	before, after := matrix(in.Shape[axisC], in.Shape[axisN]), matrix(task.RoundUp(out.Shape[axisC], w.Lanes), out.Shape[axisN])
	intermediateBytes := max(w.down.Inputs, w.down.Points) * w.across.Points * 4 * w.Lanes
	room := count * max(in.Shape[axisN], out.Shape[axisN])
	if w.Open { // the slots lie a fixed way apart
		room = 1 << bits.Len(uint(max(room, w.MC*3/2)-1))
	}
	slot := task.Unaliased(room*max(before.Strides[axisW], after.Strides[axisW]), 4) * 4
	bytes := (w.points()+1)*slot + intermediateBytes
	intermediate := w.allocScratch(bytes)
	after.Offset = intermediate + intermediateBytes
	before.Offset = after.Offset + slot

	one := func(v task.View, axis, i int) task.View {
		return v.Tile(task.Whole(v.Shape).With(axis, span{From: i, To: i + 1}))
	}
	for z := range in.Shape[axisN] {
		slice := task.Task{Op: block.Op, In: []task.View{one(in, axisN, z)}, Out: out}
		w.callTransform(&slice, one(before, axisH, z), slot, intermediate, true)
	}
	window := task.Point
	if block.IsVolume() {
		window[0] = block.Depth()
	}
	first := w.weights + w.panels.all[block.Origin[axisC]/w.panels.width].offset
	w.eachAlike(w.points(), func(point int) {
		t := task.Task{Op: task.Conv{Window: window}, In: []task.View{before}, Out: after, Origin: index{axisC: block.Origin[axisC]}}
		t.In[0].Offset += point * slot
		t.Out.Offset += point * slot
		if block.IsVolume() {
			t = asOneRow(t)
		}
		if w.paired == nil {
			w.callGEMM(w.gemmStage, w.panels, &t, window, address{constants, first + point*w.panels.bytes}, true)
			return
		}
		w.scratchTop += bytes
		w.paired.emit(t, window, w.weights+point*w.paired.bytes(), 1, true)
		w.scratchTop -= bytes
	})
	z := 0
	images(block, func(slice task.Task) {
		w.callTransform(&slice, one(after, axisH, z), slot, intermediate, false)
		z++
	})
}
