package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// pipeline is the stages of one pipeline.
type pipeline []*stage

func (c pipeline) last() *stage { return c[len(c)-1] }

// producer returns the number of the stage that writes a line buffer.
func (c pipeline) producer(lineBuffer int) int {
	return slices.IndexFunc(c, func(s *stage) bool { return s.Out.LineBuffer == lineBuffer })
}

// needs returns the box that each stage must have computed for the last to compute this one.
func (c pipeline) needs(last task.Box) []task.Box {
	boxes := make([]task.Box, len(c))
	boxes[len(c)-1] = last
	for i, s := range slices.Backward(c) {
		for input, v := range s.In {
			if v.LineBuffer != 0 && boxes[i].Shape().Size() > 0 {
				boxes[c.producer(v.LineBuffer)] = s.Needs(input, boxes[i])
			}
		}
	}
	return boxes
}

// emitStage appends the calls for a box, which it halves until each is short.
func (b *Builder) emitStage(s *stage, t task.Task, box task.Box) {
	if b.stopped() {
		return
	}
	if !s.limitsOwnCalls && s.cycles*float64(box.Shape().Size()) > b.LongestCall*float64(t.Out.Shape.Size()) {
		axes := []int{axisN, axisC, axisH, axisW}
		if t.Out.LanesOrder()[axisC] == axisC && t.Out.Block == 1 {
			axes = []int{axisN, axisH, axisW, axisC}
		}
		for _, axis := range axes {
			halves := box[axis].Split(2, s.alignment[axis])
			if len(halves) == 2 && t.Divisible(axis) {
				b.emitStage(s, t, box.With(axis, halves[0]))
				b.emitStage(s, t, box.With(axis, halves[1]))
				return
			}
		}
	}
	first := len(b.calls)
	tile := t.Tile(box)
	if b.charge(tile.TableBytes()) {
		s.emit(tile)
	}
	for i := first; i < len(b.calls); i++ {
		b.calls[i].stage = s.number
	}
}
