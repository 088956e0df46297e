package codegen

import (
	"hash/maphash"

	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// identity is what a stage and its inner stages have in common with those whose routines they can share.
type identity struct {
	outermost *stage
	// open is the digest for open routines. fixed is that for the others, or 0 until one needs it.
	fixed, open uint64
}

// identify sums up all that the stage's code can depend on, beyond its frames: not where its tensors lie,
// nor its weights but for what was assumed of them, nor how many images it has. An open routine
// must take all else of the shapes from its frame too.
func (b *Builder) identify(s *stage, assumptions []bool) {
	d, whole := b.newDigest(), s.Task
	s.Op, s.In, s.Out = withoutExtents(s.Op), nil, task.View{}
	noteValue(d, s)
	s.Task = whole
	for _, holds := range assumptions {
		d.bytes = append(d.bytes, byte(bit(holds)))
	}
	s.All(0, func(v *task.View) bool {
		bare := &b.bareView
		*bare = *v
		bare.Buffer, bare.LineBuffer = min(v.Buffer, FirstBuffer), min(max(v.LineBuffer, -1), 1)
		bare.Offset, bare.Shape, bare.Strides = 0, index{}, index{}
		noteValue(d, bare)
		return true
	})
	s.own = identity{outermost: s, open: d.sum()}
}

func (b *Builder) fixedDigest(id *identity) uint64 {
	if id.fixed != 0 {
		return id.fixed
	}
	d, s := b.newDigest(), id.outermost
	d.noteWord(id.open)
	noteValue(d, &s.Op)
	s.All(0, func(v *task.View) bool {
		for axis, extent := range v.Shape {
			if axis != axisN || !s.Divisible(axisN) {
				d.noteWord(uint64(extent))
			}
			d.noteWord(uint64(v.Strides[axis]))
		}
		return true
	})
	id.fixed = d.sum()
	return id.fixed
}

// newDigest takes over the memory of the last one.
func (b *Builder) newDigest() *digest {
	b.digest.bytes = b.digest.bytes[:0]
	return &b.digest
}

// withoutExtents returns what an open routine may read of an Op.
func withoutExtents(op task.Op) task.Op {
	switch op := op.(type) {
	case task.Pool:
		return task.Pool{Window: op.Window, Max: op.Max}
	case task.Reduce:
		op.Factor = 0
		return op
	case task.Resize:
		return task.Resize{}
	case task.Copy:
		return task.Copy{Fill: op.Fill}
	}
	return op
}

// routineKey returns the digest of the routine for a stage's frame.
func (b *Builder) routineKey(s *stage, f *frame) uint64 {
	own := s.identity.open
	if f.open == nil {
		own = b.fixedDigest(s.identity)
	}
	return maphash.Comparable(digests.Seed, [3]uint64{maphash.Bytes(digests.Seed, f.key), own, uint64(s.id - s.identity.outermost.id)})
}

// filterKey returns the digest of a stage's filter, given that of its weights, packed as the value packing describes.
func (b *Builder) filterKey(s *stage, f *task.Filter, weights uint64, packing any) uint64 {
	d := b.newDigest()
	noteValue(d, f)
	noteValue(d, &f.Bias)
	noteValue(d, &s.ISA)
	noteValue(d, &packing)
	d.noteWord(weights)
	// The outputs of a group lie evenly, and so do the groups.
	last := f.Outputs - 1
	for _, n := range [...]int{
		s.Lanes, s.KR, int(s.In[0].DType), int(s.In[0].Zero), f.WeightAt(0, 1, 0, 0), f.WeightAt(0, 0, 1, 0), f.WeightAt(0, 0, 0, 1),
		f.WeightAt(0, 0, 0, 0), f.WeightAt(min(1, last), 0, 0, 0), f.WeightAt(min(f.Outputs/max(f.Groups, 1), last), 0, 0, 0), f.WeightAt(last, 0, 0, 0),
	} {
		d.noteWord(uint64(n))
	}
	for output := 0; f.Zero != nil && output <= last; output++ {
		d.noteWord(uint64(f.Zero(output)))
	}
	return d.sum()
}
