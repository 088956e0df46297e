package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Winograd's F(2x2, 3x3) and F(4x4, 3x3), after Lavin and Gray, "Fast Algorithms for Convolutional
// Neural Networks" (2016). The filter is transformed once, as U = G g Gt.
//
//	for each cache block of MC Winograd tiles
//		V[point][tile][:] = Bt d B				 // winograd_tiles.go
//		for each of the 16 or 36 points
//			M[point] = V[point] x U[point]		 // gemm.go
//		out = epilogue(At M A)					 // winograd_tiles.go

// winograd is a convolution whose transformed weights have their place.
type winograd struct {
	*Builder
	*stage
	transform
	// gemmStage is the stage that multiplies, which has no post-ops.
	gemmStage *stage
	panels    *panels
	// weights is the offset of the first point's panels, and bias that of the biases.
	weights, bias int
}

func newWinograd(b *Builder, s *stage) func(task.Task) {
	op := s.Op.(task.Conv)
	w := &winograd{Builder: b, stage: s, transform: transforms[s.WinogradSide()], gemmStage: b.innerStage(s)}
	w.gemmStage.keepsIntegers = true
	s.limitsOwnCalls, s.alignment[axisH], s.alignment[axisW] = true, w.side, w.side
	s.alignChannels(s.NR * s.Lanes)
	w.panels = s.newPanels(panels{kernel: [2]int{1, 1}}, &task.View{Block: 1}, op.Outputs, op.Reads)
	w.bias = b.reserve(4*op.Outputs, func(dst []byte) { w.packBias(raw.Slice[uint32](dst), op) })
	w.weights = b.reserve(w.points()*w.panels.bytes, func(dst []byte) { w.packWeights(dst, op) })
	return func(tile task.Task) { images(tile, w.emit) }
}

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
		sum, first := int32(0), op.WeightAt(output, 0, 0, 0)
		for i := range op.Inputs * op.Taps() {
			sum += op.Integer(first+i, op.Zero(output))
		}
		dst[output] -= uint32(sum*w.In[0].Zero) + integerOffset/integerScale
	}
}

func (w *winograd) packWeights(dst []byte, op task.Conv) {
	k := packer{group: w.KR, split: w.ISA.Traits().ByLane}
	floats, points := raw.Slice[float32](dst), make([]float32, w.points())
	for i := range w.panels.all {
		p := &w.panels.all[i]
		for input := range op.Inputs {
			row := p.offset + w.panels.position(p, 0, 0, input/w.KR)
			for lane := range min(w.panels.width, op.Outputs-i*w.panels.width) {
				w.transformFilter(points, &op, i*w.panels.width+lane, input)
				for point, v := range points {
					if at := row + point*w.panels.bytes; w.KR == 1 {
						floats[at/4+lane] = v
					} else {
						k.put(dst[at:], lane, input%w.KR, int32(integerScale*v))
					}
				}
			}
		}
	}
}

func (w *winograd) transformFilter(points []float32, op *task.Conv, output, input int) {
	var g [9]float32
	if first := op.WeightAt(output, input, 0, 0); w.KR == 1 {
		g = [9]float32(raw.Slice[float32](op.Weights)[first:])
	} else {
		zero := op.Zero(output)
		for tap := range g {
			g[tap] = float32(op.Integer(first+tap, zero))
		}
	}
	for _, y := range w.filter {
		left, middle, right := y[0]*g[0]+y[1]*g[3]+y[2]*g[6], y[0]*g[1]+y[1]*g[4]+y[2]*g[7], y[0]*g[2]+y[1]*g[5]+y[2]*g[8]
		for i, x := range w.filter {
			points[i] = x[0]*left + x[1]*middle + x[2]*right
		}
		points = points[len(w.filter):]
	}
}

// emit works through cache blocks. Scratch holds a slot for each point, and one more: each
// GEMM writes over the slot of the point before, so that the cache holds half as much.
func (w *winograd) emit(image task.Task) {
	whole := task.Whole(image.Out.Shape)
	grid := index{1, 1, task.CeilDiv(whole[axisH].Len(), w.side), task.CeilDiv(whole[axisW].Len(), w.side)}
	for _, tiles := range w.cacheBlocks(grid) {
		box := whole
		for _, axis := range []int{axisH, axisW} {
			box[axis] = span{From: tiles[axis].From * w.side, To: tiles[axis].To * w.side}.Within(whole[axis].To)
		}
		tile, count := image.Tile(box), tiles.Shape().Size()
		matrix := func(channels int) task.View {
			stride := task.Unaliased(task.RoundUp(channels, w.Lanes), 4)
			return task.View{Shape: index{1, channels, 1, count}, Strides: index{axisC: 1, axisW: stride}, Block: 1, Buffer: scratch}
		}
		before, after := matrix(tile.In[0].Shape[axisC]), matrix(task.RoundUp(tile.Out.Shape[axisC], w.Lanes))
		slot := task.Unaliased(count*max(before.Strides[axisW], after.Strides[axisW]), 4) * 4
		intermediate := w.allocScratch((w.points()+1)*slot + w.points()*4*w.Lanes)
		after.Offset = intermediate + w.points()*4*w.Lanes
		before.Offset = after.Offset + slot

		w.callTransform(&tile, before, slot, intermediate, true)
		first := w.weights + w.panels.all[tile.Origin[axisC]/w.panels.width].offset
		for point := range w.points() {
			t := task.Task{Op: task.Conv{}, In: []task.View{before}, Out: after, Origin: index{axisC: tile.Origin[axisC]}}
			t.In[0].Offset += point * slot
			t.Out.Offset += point * slot
			w.callGEMM(w.gemmStage, w.panels, &t, task.Point, address{constants, first + point*w.panels.bytes}, true)
		}
		w.callTransform(&tile, after, slot, intermediate, false)
	}
}
