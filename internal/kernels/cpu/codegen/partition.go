package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// minCyclesPerThread is the fewest cycles that are worth another thread's while.
const minCyclesPerThread = 3000

// PartsPerThread bounds the parts of a step.
const PartsPerThread = 4

// minCyclesPerPart is the least work that is worth taking from another thread, with its data in that one's cache.
const minCyclesPerPart = 100_000

// Cycles returns about how many the steps so far take one thread.
func (b *Builder) Cycles() float64 { return b.stepCycles }

// partition splits a pipeline's output into a few boxes for each thread, along whichever axis ends soonest.
// It returns nil if that is not worth it.
func (b *Builder) partition(c pipeline, whole task.Box) []task.Box {
	last, cycles := c.last(), 0.0
	for _, s := range c {
		cycles += s.cycles + float64(s.WeightBytes())/bytesPerCycle
	}
	cycles *= float64(whole[axisN].Len()) / float64(last.Out.Shape[axisN])
	b.stepCycles += cycles
	threads := min(b.Threads, int(cycles/minCyclesPerThread))
	if threads < 2 {
		return nil
	}
	var best []span
	bestAxis, least := 0, 0.0
	for _, axis := range []int{axisN, axisH, axisC, axisW} {
		if !c.divisible(axis) {
			continue
		}
		pieces := whole[axis].Split(threads, last.alignment[axis])
		cost := b.partitionCost(c, whole.With(axis, pieces[0]), axis)
		if best == nil || cost < least {
			best, bestAxis, least = pieces, axis, cost
		}
	}
	if best == nil {
		return nil
	}
	// A core that is ahead takes the last parts of one that is behind. Parts are made smaller only
	// while that repeats next to no halo and no pass over the weights.
	for each := 2; threads == b.Threads && each <= PartsPerThread && least/float64(each) >= minCyclesPerPart; each *= 2 {
		pieces := whole[bestAxis].Split(threads*each, last.alignment[bestAxis])
		if len(pieces) < threads*each || float64(each)*b.partitionCost(c, whole.With(bestAxis, pieces[0]), bestAxis) > 1.02*least {
			break
		}
		best = pieces
	}
	boxes := lists.Map(best, func(piece span) task.Box { return whole.With(bestAxis, piece) })
	b.lastSplitAxis = bestAxis
	return boxes
}

// divisible reports whether threads can take parts of an axis. Only a convolution, which reads
// all its input's channels, keeps a split along C from reaching earlier stages.
func (c pipeline) divisible(axis int) bool {
	last := c.last()
	if len(c) == 1 || axis == axisN || axis == axisH {
		return last.Divisible(axis)
	}
	if axis == axisW { // a signal has no rows to share out
		return !slices.ContainsFunc(c, func(s *stage) bool { return s.Out.Shape[axisH] > 1 || !s.Divisible(axisW) })
	}
	op, convolves := last.Op.(task.Conv)
	for _, v := range last.In[1:] {
		convolves = convolves && v.LineBuffer == 0
	}
	return axis == axisC && convolves && !op.Channelwise()
}

// bytesPerCycle is how many bytes of weights, or of another core's results, are worth a cycle's work.
const bytesPerCycle = 24

// partitionCost estimates the cycles of the thread that takes a box.
func (b *Builder) partitionCost(c pipeline, box task.Box, axis int) float64 {
	cost := 0.0
	for i, need := range c.needs(box) {
		s := c[i]
		part := float64(need.Shape().Size()) / float64(s.Out.Shape.Size())
		cost += s.cycles*part + float64(s.WeightBytes()*need[axisC].Len()/s.Out.Shape[axisC])/bytesPerCycle
		if (s.IsWinograd() || s.IsPaired()) && axis == axisC {
			cost += 2 * float64(s.In[0].Shape.Size()) / float64(s.Lanes) // every thread transforms the whole input
		}
		in := &s.In[0]
		if in.LineBuffer == 0 {
			// What this thread wrote in the last step is still in its own cache.
			read := float64(in.Bytes()) * float64(s.Needs(0, need).Shape().Size()) / float64(max(in.Shape.Size(), 1))
			own := read / float64(b.Threads)
			if axis == b.lastSplitAxis {
				own = float64(in.Bytes()) * part
			}
			cost += max(read-own, 0) / (bytesPerCycle / 2)
		}
	}
	if axis == axisW {
		cost *= 1.2 // short rows make short loops
	}
	return cost
}
