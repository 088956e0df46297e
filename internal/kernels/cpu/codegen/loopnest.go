package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// loopNest walks a box of one image in register tiles of a few vectors.
type loopNest struct {
	box task.Box
	// channels and pixels are a tile's extents.
	channels, pixels int
	// blocked puts the channels outermost.
	blocked  bool
	describe describer
}

// describer describes an iteration that takes n indices along an axis, from an index on.
type describer func(t *iteration, at index, axis, n int)

// nest emits loops over some axes of a box, the first outermost, and body for each piece.
func (r *routine) nest(axes []int, box task.Box, steps index, describe describer, body func(piece task.Box)) {
	if len(axes) == 0 {
		body(box)
		return
	}
	axis := axes[0]
	r.along(axis, box[axis].Chunks(steps[axis]), steps[axis], func(piece span, t *iteration) {
		t.note(piece.Len())
		describe(t, box.With(axis, piece).First(), axis, piece.Len())
	}, func(piece span) { r.nest(axes[1:], box.With(axis, piece), steps, describe, body) })
}

// newLoopNest picks tiles of at most so many vectors that follow v through memory.
func (r *routine) newLoopNest(box task.Box, v *cursor, vectors int, describe describer) *loopNest {
	s := &loopNest{box: box, blocked: v.Block > 1, describe: describe}
	across := task.CeilDiv(box[axisC].Len(), r.Lanes)
	if s.blocked {
		across = min(across, v.Block/r.Lanes)
	}
	across = min(across, vectors)
	s.channels, s.pixels = across*r.Lanes, vectors/across
	return s
}

// run calls body with the first index of each vector of each tile, pixel by pixel.
func (s *loopNest) run(r *routine, body func(tile []index)) {
	order := []int{axisH, axisW, axisC}
	if s.blocked {
		order = []int{axisC, axisH, axisW}
	}
	r.nest(order, s.box, index{1, s.channels, 1, s.pixels}, s.describe, func(box task.Box) {
		var tile []index
		for x := box[axisW].From; x < box[axisW].To; x++ {
			for c := box[axisC].From; c < box[axisC].To; c += r.Lanes {
				tile = append(tile, index{0, c, box[axisH].From, x})
			}
		}
		body(tile)
	})
}

// describeAlong describes an iteration of a loop nest.
func (e *epilogue) describeAlong(t *iteration, at index, axis, n int) {
	if axis == axisC {
		e.describeChannels(t, at, n)
	} else {
		e.describe(t, at)
	}
}

// followAlong adds an input of the output's shape to an iteration of a loop nest.
func (t *iteration) followAlong(c *cursor, at index, axis, n int) {
	t.follow(c, at)
	if axis == axisC {
		t.noteChannels(c, at[axisC], n)
	}
}

// tileVectors is how many vectors a kernel that only streams works on at once.
func (r *routine) tileVectors() int { return task.RoundUp(r.Vecs, 16) / 4 }
