package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The axes, which generators speak of all the time.
const (
	axisN = task.N
	axisC = task.C
	axisH = task.H
	axisW = task.W
)

type (
	index = task.Index
	span  = task.Span
)

// stage is a stage of the catalog with its constants placed and its generator chosen.
type stage struct {
	catalog.Stage
	// id is unique in the program, and number in the step.
	id, number int `digest:"-"`
	// identity points to the own one of the outermost stage.
	identity *identity `digest:"-"`
	own      identity  `digest:"-"`
	cycles   float64   `digest:"-"`
	// emit appends the calls for a tile.
	emit func(tile task.Task) `digest:"-"`
	// alignment is what a tile's first index must be a multiple of, along each axis.
	alignment index
	// limitsOwnCalls says that emit keeps its own calls short.
	limitsOwnCalls bool
	// fitsInt32 says that every result is known to be a number that fits an int32.
	fitsInt32 bool
	// fusesShift says that the last two post-ops, a scale and a shift, may share one rounding.
	fusesShift bool
	// keepsIntegers leaves a GEMM's int32 accumulators as they are.
	keepsIntegers bool
}

func (b *Builder) newStage(scheduled *catalog.Stage) *stage {
	s := b.numberedStage()
	s.Stage, s.identity = *scheduled, &s.own
	s.cycles, s.alignment = s.Cycles(), index{1, s.Lanes, 1, 1}
	s.All(0, func(v *task.View) bool {
		s.alignChannels(v.Block)
		return true
	})
	if slices.ContainsFunc(s.In, func(v task.View) bool { return v.Data != nil }) {
		s.In = slices.Clone(s.In) // to be given their places
	}
	b.checkAhead(s.TableBytes())
	if s.ISA == asm.Go {
		s.limitsOwnCalls = true
		if b.charge(portable.WeightBytes(&s.Task)) {
			k := Portable(s.Task)
			s.emit = func(tile task.Task) { b.callGo(k.Bind(tile), b.allocScratch(k.Scratch)) }
		}
		return s
	}
	if s.Integers() {
		s.Task = s.Requantized(func(multipliers []float32) task.View {
			return task.View{Data: raw.Bytes(multipliers), Shape: s.Out.Shape, Strides: index{axisC: 1}, Block: 1}
		})
	}
	assumed := len(b.program.assumptions)
	s.fitsInt32 = s.resultsFitInt32()
	b.assume(s.fitsInt32)
	if s.fitsInt32 {
		s.shortenRescaling()
	}
	for i := range s.In {
		if s.In[i].Data != nil {
			s.In[i] = b.placeConstant(s.In[i], &s.Out)
		}
	}
	s.emit = generators[s.Family](b, s)
	if s.Step == nil { // a recurrent stage has no routine of its own
		b.identify(s, b.program.assumptions[assumed:])
	}
	return s
}

// innerStage returns a stage for part of s's own work, with s's knobs and post-ops of its own.
func (b *Builder) innerStage(s *stage, post ...task.PostOp) *stage {
	inner := b.numberedStage()
	inner.Stage, inner.identity = s.Stage, s.identity
	inner.Post, inner.Levels = post, span{}
	return inner
}

func (b *Builder) numberedStage() *stage {
	b.stageCount++
	if b.PackLater { // in a slab it would keep its neighbours' weights alive
		return &stage{id: b.stageCount}
	}
	s := b.stages.one()
	s.id = b.stageCount
	return s
}

func (s *stage) alignChannels(n int) {
	for step := s.alignment[axisC]; s.alignment[axisC]%n != 0; {
		s.alignment[axisC] += step
	}
}

// placeConstant lays a constant operand out in the order of the output.
func (b *Builder) placeConstant(v task.View, out *task.View) task.View {
	source, placed := v, task.View{DType: v.DType, Shape: v.Shape, Block: 1, Buffer: constants}
	if v.Strides[axisC] != 0 {
		placed.Block = out.Block
	}
	order, stride := out.LanesOrder(), placed.Block
	inward := index{order[axisC], order[axisW], order[axisH], order[axisN]}
	if placed.Block > 1 {
		inward = index{axisW, axisH, axisC, axisN}
	}
	for _, axis := range inward {
		if v.Strides[axis] == 0 || v.Shape[axis] == 1 && axis != axisC {
			source.Shape[axis] = 1
			continue
		}
		placed.Strides[axis] = stride
		stride *= v.Shape[axis]
		if axis == axisC {
			stride = placed.Strides[axis] * placed.Padded() / placed.Block
		}
	}
	distinct := placed
	distinct.Shape = source.Shape
	layout, views := b.newDigest(), [...]task.View{source, distinct}
	views[0].Data = nil
	noteValue(layout, &views)
	placed.Offset = b.reserveOnce(v.Data, layout.sum(), distinct.Span(), func(dst []byte) {
		distinct.Data = dst
		move := task.Relayout(source, distinct)
		_ = portable.Map(move).Bind(move)(nil, nil) // a relayout cannot fail
	})
	return placed
}
