package codegen

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A generator prepares a stage, packing its constants, and returns what emits the calls for one tile.
type generator func(b *Builder, s *stage) func(tile task.Task)

// kernels holds the code for one task type.
type kernels struct {
	generate generator
	portable func(t task.Task) portable.Kernel
}

// table completes the catalogue's, under the same keys. A column is nil where the catalogue never
// offers that kernel.
var table = map[reflect.Type]kernels{
	reflect.TypeFor[task.Conv]():   {newConv, portable.Conv},
	reflect.TypeFor[task.Copy]():   {newGather, portable.Copy},
	reflect.TypeFor[task.Map]():    {newMap, portable.Map},
	reflect.TypeFor[task.MatMul](): {newMatMul, portable.MatMul},
	reflect.TypeFor[task.Pack]():   {newPack, nil},
	reflect.TypeFor[task.Pool]():   {newPool, portable.Pool},
	reflect.TypeFor[task.Reduce](): {newReduce, portable.Reduce},
	reflect.TypeFor[task.Resize](): {newResample, portable.Resample},
	reflect.TypeFor[task.Table]():  {nil, portable.Table},
	reflect.TypeFor[task.Warp]():   {newResample, portable.Resample},
}

var convolutions = map[catalog.Family]generator{
	catalog.Pointwise: newDense,
	catalog.Direct:    newDense,
	catalog.Backward:  newBackward,
	catalog.Winograd2: newWinograd,
	catalog.Winograd4: newWinograd,
	catalog.Depthwise: newDepthwise,
}

func newConv(b *Builder, s *stage) func(task.Task) { return convolutions[s.Family](b, s) }
