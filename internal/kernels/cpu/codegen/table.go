package codegen

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A generator prepares a stage, packing its constants, and returns what emits the calls for one tile.
type generator func(b *Builder, s *stage) func(tile task.Task)

// generators completes the catalog's table of families. Each generator's file registers it.
var generators = map[catalog.Family]generator{}

func register(g generator, families ...catalog.Family) {
	for _, family := range families {
		generators[family] = g
	}
}

// portableKernels has the plain Go kernel of each task type.
var portableKernels = map[reflect.Type]func(t task.Task) portable.Kernel{
	reflect.TypeFor[task.Arithmetic]():  portable.Arithmetic,
	reflect.TypeFor[task.Attention]():   portable.Attention,
	reflect.TypeFor[task.Cast]():        portable.Cast,
	reflect.TypeFor[task.Compare]():     portable.Compare,
	reflect.TypeFor[task.Conv]():        portable.Conv,
	reflect.TypeFor[task.Copy]():        portable.Copy,
	reflect.TypeFor[task.ExactMatMul](): portable.ExactMatMul,
	reflect.TypeFor[task.ExactReduce](): portable.ExactReduce,
	reflect.TypeFor[task.GridFilter]():  portable.GridFilter,
	reflect.TypeFor[task.GridSample]():  portable.SampledBy(portable.GridTaps),
	reflect.TypeFor[task.Interpolate](): portable.Interpolate,
	reflect.TypeFor[task.Lookup]():      portable.Lookup,
	reflect.TypeFor[task.Loop]():        portable.Loop,
	reflect.TypeFor[task.Map]():         portable.Map,
	reflect.TypeFor[task.MatMul]():      portable.MatMul,
	reflect.TypeFor[task.Pool]():        portable.Pool,
	reflect.TypeFor[task.Recurrent]():   portable.Recurrent,
	reflect.TypeFor[task.Reduce]():      portable.Reduce,
	reflect.TypeFor[task.Resize]():      portable.Resize,
	reflect.TypeFor[task.RoiAlign]():    portable.RoiAlign,
	reflect.TypeFor[task.Scatter]():     portable.Scatter,
	reflect.TypeFor[task.Select]():      portable.Select,
	reflect.TypeFor[task.Table]():       portable.Table,
	reflect.TypeFor[task.TopK]():        portable.TopK,
	reflect.TypeFor[task.Trig]():        portable.Trig,
	reflect.TypeFor[task.Warp]():        portable.SampledBy(portable.WarpTaps),
}

// Portable returns the plain Go kernel of a task, which needs no Builder.
func Portable(t task.Task) portable.Kernel { return portableKernels[reflect.TypeOf(t.Op)](t) }
