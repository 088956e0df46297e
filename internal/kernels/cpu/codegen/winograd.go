package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// winograd computes a 3x3 convolution with fewer multiplications, after Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks" (2016). Tiles of the input are transformed, each
// point of the transform is then a matrix product of its own, and the results are transformed back.
type winograd struct {
	*Builder
	*stage
	transform
	// products is the stage that multiplies, which has no post-ops.
	products *stage
	panels   *panels
	// weights is the offset of the first point's panels, and bias that of the biases.
	weights, bias int
}

func newWinograd(b *Builder, s *stage) func(task.Task) {
	op := s.Op.(task.Conv)
	w := &winograd{Builder: b, stage: s, transform: transforms[s.WinogradSide()], products: b.innerStage(s)}
	w.products.keepsIntegers = true
	s.paced, s.grain[axisH], s.grain[axisW] = true, w.side, w.side
	s.alignChannels(s.Vectors * s.Lanes)
	w.panels = s.newPanels(panels{kernel: [2]int{1, 1}}, &task.View{Block: 1}, op.Outputs, op.Reads)
	w.bias = b.reserve(4*op.Outputs, func(dst []byte) { w.packBias(raw.Slice[uint32](dst), op) })
	w.weights = b.reserve(w.points()*w.panels.bytes, func(dst []byte) { w.packWeights(dst, op) })
	return func(cut task.Task) { images(cut, w.emit) }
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
		if dst[output] = op.BiasBits(output); w.Group == 1 {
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
	k := packer{group: w.Group, split: w.ISA.Traits().ByLane}
	floats, points := raw.Slice[float32](dst), make([]float32, w.points())
	for i := range w.panels.all {
		p := &w.panels.all[i]
		for input := range op.Inputs {
			row := p.offset + w.panels.position(p, 0, 0, input/w.Group)
			for lane := range min(w.panels.width, op.Outputs-i*w.panels.width) {
				w.transformFilter(points, &op, i*w.panels.width+lane, input)
				for point, v := range points {
					if at := row + point*w.panels.bytes; w.Group == 1 {
						floats[at/4+lane] = v
					} else {
						k.put(dst[at:], lane, input%w.Group, int32(integerScale*v))
					}
				}
			}
		}
	}
}

func (w *winograd) transformFilter(points []float32, op *task.Conv, output, input int) {
	var g [9]float32
	if first := op.WeightAt(output, input, 0, 0); w.Group == 1 {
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

// emit works through chunks of tiles. Scratch holds a slot for each point, and one more: each
// product writes over the slot of the point before, so that the cache holds half as much.
func (w *winograd) emit(image task.Task) {
	whole := task.Whole(image.Out.Shape)
	grid := index{1, 1, task.CeilDiv(whole[axisH].Len(), w.side), task.CeilDiv(whole[axisW].Len(), w.side)}
	for _, tiles := range w.chunks(grid) {
		box := whole
		for _, axis := range []int{axisH, axisW} {
			box[axis] = span{From: tiles[axis].From * w.side, To: tiles[axis].To * w.side}.Within(whole[axis].To)
		}
		cut, count := image.Tile(box), tiles.Shape().Size()
		matrix := func(channels int) task.View {
			stride := task.Unaliased(task.RoundUp(channels, w.Lanes), 4)
			return task.View{Shape: index{1, channels, 1, count}, Strides: index{axisC: 1, axisW: stride}, Block: 1, Buffer: scratch}
		}
		before, after := matrix(cut.In[0].Shape[axisC]), matrix(task.RoundUp(cut.Out.Shape[axisC], w.Lanes))
		slot := task.Unaliased(count*max(before.Strides[axisW], after.Strides[axisW]), 4) * 4
		halfway := w.borrow((w.points()+1)*slot + w.points()*4*w.Lanes)
		after.Offset = halfway + w.points()*4*w.Lanes
		before.Offset = after.Offset + slot

		w.callTransform(&cut, before, slot, halfway, true)
		first := w.weights + w.panels.all[cut.Origin[axisC]/w.panels.width].offset
		for point := range w.points() {
			t := task.Task{Op: task.Conv{}, In: []task.View{before}, Out: after, Origin: index{axisC: cut.Origin[axisC]}}
			t.In[0].Offset += point * slot
			t.Out.Offset += point * slot
			w.callProduct(w.products, w.panels, &t, task.Point, address{constants, first + point*w.panels.bytes}, true)
		}
		w.callTransform(&cut, after, slot, halfway, false)
	}
}
