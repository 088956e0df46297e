package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Convolution on AMX is an implicit GEMM whose A has a row for each pixel. A tile load cannot skip
// padding or follow blocks, so all but a 1x1 in NHWC reads a padded copy, in which each tap is one offset.
//
//	for each image, and cache block of MC pixels
//		copy the input under it, with its padding   // amx_pack.go
//		for each run of panels					  // one run, unless the call would be too long
//			call the routine of amx_gemm.go

type amxConv struct {
	*Builder
	*stage
	catalog.AMXInput
	packing *stage
	// layout is that of the weights, which lie from offset on.
	layout amxOperands
	offset int
}

var amxProducts = map[formats.DType]asm.TmmProduct{formats.BFloat16: asm.TmmBFloat16, formats.Uint8: asm.TmmUint8, formats.Int8: asm.TmmInt8}

func init() { register(newAMXConv, "amx") }

func newAMXConv(b *Builder, s *stage) func(task.Task) {
	op := s.Op.(task.Conv)
	c := &amxConv{Builder: b, stage: s, AMXInput: s.AMXInput(), packing: b.innerStage(s)}
	s.limitsOwnCalls = true
	s.alignChannels(amxPanelWidth)
	tile := c.Depth * tmmRowBytes
	c.layout = amxOperands{
		product: amxProducts[s.In[0].DType], depth: c.Depth, biased: true,
		bStride: tmmRowBytes, bTile: tile, bStep: 2 * tile, bPanel: 2*tmmRowBytes + 2*tile*c.Steps(op.Window),
	}
	packing := []any{s.Family, c.RunTaps, op.Window[0].Kernel, op.Window[1].Kernel}
	c.offset = b.reserveFilter(s, &op.Filter, packing, task.CeilDiv(op.Outputs, amxPanelWidth)*c.layout.bPanel, c.packFilter)
	return c.emit
}

// eachStep calls f with the first tap of each step's run, the step's first word in that, and how many
// of its words the step before has taken: a run's last step ends where the run does.
func (c *amxConv) eachStep(w task.Window, f func(ky, kx, word, repeated int)) {
	run := c.RunTaps * c.Words
	for ky := range w[0].Kernel {
		for kx := 0; kx < w[1].Kernel; kx += c.RunTaps {
			for word := 0; word < run; word += c.Depth {
				first := min(word, run-c.Depth)
				f(ky, kx, first, word-first)
			}
		}
	}
}

func (c *amxConv) packFilter(dst []byte) {
	op := c.Op.(task.Conv)
	// A move takes a weight, counted from its output's first, to an element of a panel's first column.
	type move struct{ from, to int }
	var moves []move
	size, at := 4/c.KR, 2*tmmRowBytes
	c.eachStep(op.Window, func(ky, kx, first, repeated int) {
		for row := repeated; row < c.Depth; row++ {
			tap, channel := (first+row)/c.Words, (first+row)%c.Words*c.KR
			for part := range min(c.KR, op.Inputs-channel) {
				moves = append(moves, move{op.WeightAt(0, channel+part, ky, kx+tap) - op.WeightAt(0, 0, 0, 0), (at+row*tmmRowBytes)/size + part})
			}
		}
		at += c.layout.bStep
	})
	for output := range op.Outputs {
		panel, lane := dst[output/amxPanelWidth*c.layout.bPanel:], output%amxPanelWidth
		column := panel[lane/asm.TmmWords*c.layout.bTile+lane%asm.TmmWords*4:]
		first, bias := op.WeightAt(output, 0, 0, 0), op.BiasBits(output)
		if c.KR == 2 {
			floats, halves := raw.Slice[uint32](op.Weights), raw.Slice[uint16](column)
			for _, m := range moves {
				halves[m.to] = uint16(raw.ToBFloat16(math.Float32frombits(floats[first+m.from])))
			}
		} else {
			zero := op.Zero(output)
			for _, m := range moves {
				weight := op.Integer(first+m.from, zero)
				column[m.to], bias = byte(weight), bias-uint32(weight*c.In[0].Zero)
			}
		}
		raw.Slice[uint32](panel)[lane] = bias
	}
}

func (c *amxConv) emit(tile task.Task) {
	images(asOneRow(tile), func(image task.Task) {
		c.eachBlock(c.stage, &image, c.MC, byPixel, func(box task.Box, first bool) {
			// Weights that the last block left in L2 need no prefetching.
			cold := first || c.WeightBytes() > c.Caches.L2/2
			if c.Packed {
				c.emitBlock(image.Tile(box), cold)
				return
			}
			for _, row := range box[axisH].Chunks(1) {
				c.emitBlock(image.Tile(box.With(axisH, row)), cold)
			}
		})
	})
}

func (c *amxConv) emitBlock(block task.Task, cold bool) {
	top := c.scratchTop
	defer func() { c.scratchTop = top }()
	in, window, o := block.In[0], block.Op.(task.Conv).Window, c.layout
	a, tapOffset := address{in.Buffer, in.Offset}, func(int, int) int { return 0 }
	o.aStride, o.gridWidth = in.Strides[axisW]*in.DType.Size(), block.Out.Shape[axisW]
	if c.Packed {
		p := c.callPadding(&block)
		a, tapOffset, o.aStride, o.gridWidth = p.address, p.tapOffset, p.pitch*p.columnStride, p.width/p.columnStride
	}
	c.eachStep(window, func(ky, kx, word, _ int) { o.steps = append(o.steps, tapOffset(ky, kx)+4*word) })

	whole := task.Whole(block.Out.Shape)
	cycles := c.cycles * float64(block.Out.Shape.Size()) / float64(c.Out.Shape.Size())
	for _, channels := range whole[axisC].Split(int(cycles/c.LongestCall)+1, c.alignment[axisC]) {
		part := block.Tile(whole.With(axisC, channels))
		c.callAMX(c.stage, &part, o, a, address{constants, c.offset + part.Origin[axisC]/amxPanelWidth*o.bPanel}, cold)
	}
}
