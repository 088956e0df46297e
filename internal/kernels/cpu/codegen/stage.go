package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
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

// stage is a scheduled stage with its constants placed and its generator chosen.
type stage struct {
	catalog.Stage
	// id is unique in the program, and number in the step.
	id, number int
	recipes    []recipe.Recipe
	cycles     float64
	// emit appends the calls for a cut.
	emit func(cut task.Task)
	// grain is what a cut's first index must be a multiple of, along each axis.
	grain index
	// paced says that emit keeps its own calls short.
	paced bool
	// tame says that every result is known to be a number that fits an int32.
	tame bool
	// fusesShift says that the last two post-ops, a scale and a shift, may share one rounding.
	fusesShift bool
	// keepsIntegers leaves a product's int32 sums as they are.
	keepsIntegers bool
	// substituted says that the portable kernel has had to take a cut.
	substituted bool
}

func (b *Builder) newStage(scheduled catalog.Stage) *stage {
	b.stages++
	s := &stage{Stage: scheduled, id: b.stages, cycles: scheduled.Cycles(), grain: index{1, scheduled.Lanes, 1, 1}}
	s.In = slices.Clone(s.In)
	s.All(0, func(v *task.View) bool {
		s.alignChannels(v.Block)
		return true
	})
	if b.foresee(s.TableBytes()); s.ISA == asm.Go {
		if s.paced = true; b.take(portable.WeightBytes(&s.Task)) {
			k := portable.New(s.Task)
			s.emit = func(cut task.Task) { b.callGo(k.Bind(cut), b.borrow(k.Scratch)) }
		}
		return s
	}
	if s.Integers() {
		s.Task = s.Requantized(func(multipliers []float32) task.View {
			return task.View{Data: raw.Bytes(multipliers), Shape: s.Out.Shape, Strides: index{axisC: 1}, Block: 1}
		})
	}
	if s.tame = s.isTame(); s.tame {
		s.shortenRescaling()
	}
	for i := range s.In {
		if v := &s.In[i]; v.Data != nil {
			*v = b.placeConstant(*v, &s.Out)
		}
	}
	for _, step := range s.Post {
		s.recipes = append(s.recipes, recipe.Of(step))
	}
	s.emit = generators[s.Family](b, s)
	return s
}

// innerStage returns a stage for part of s's own work, with s's knobs and no post-ops.
func (b *Builder) innerStage(s *stage) *stage {
	b.stages++
	inner := &stage{Stage: s.Stage, id: b.stages}
	inner.Post, inner.Levels = nil, span{}
	return inner
}

// generators holds, for each family, what prepares a stage and returns its emit.
var generators = map[catalog.Family]func(b *Builder, s *stage) func(cut task.Task){
	catalog.Pointwise: newDense,
	catalog.Direct:    newDense,
	catalog.Backward:  newBackward,
	catalog.Winograd2: newWinograd,
	catalog.Winograd4: newWinograd,
	catalog.MatMul:    newMatMul,
	catalog.Depthwise: newDepthwise,
	catalog.Pool:      newPool,
	catalog.Map:       newMap,
	catalog.Relayout:  newMap,
	catalog.Gather:    newGather,
	catalog.Pack:      newPack,
	catalog.Resample:  newResample,
	catalog.Reduce:    newReduce,
}

func (s *stage) alignChannels(n int) {
	for step := s.grain[axisC]; s.grain[axisC]%n != 0; {
		s.grain[axisC] += step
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
		if stride *= v.Shape[axis]; axis == axisC {
			stride = placed.Strides[axis] * placed.Padded() / placed.Block
		}
	}
	distinct := placed
	distinct.Shape = source.Shape
	placed.Offset = b.reserve(distinct.Span(), func(dst []byte) {
		distinct.Data = dst
		move := task.Relayout(source, distinct)
		_ = portable.New(move).Bind(move)(nil, nil) // a relayout cannot fail
	})
	return placed
}
