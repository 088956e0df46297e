package codegen

import (
	"reflect"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A generator returns the launches that compute a task, for a kernel that fits it.
type generator func(k catalog.Kernel, t task.Task) []Launch

// generators is the fourth column of package catalog's table, under the same keys.
var generators = map[reflect.Type]generator{
	reflect.TypeFor[task.Conv]():   byFamily(map[catalog.Family]generator{catalog.Depthwise: depthwise, catalog.Direct: direct, catalog.Conv: implicitGEMM, catalog.MMA: mmaConv}),
	reflect.TypeFor[task.Copy]():   gather,
	reflect.TypeFor[task.Map]():    byFamily(map[catalog.Family]generator{catalog.Elemwise: elementwise, catalog.Copy: elementwise, catalog.Relayout: relayout}),
	reflect.TypeFor[task.MatMul](): byFamily(map[catalog.Family]generator{catalog.MatMul: matMul, catalog.MMA: mmaMatMul}),
	reflect.TypeFor[task.Pool]():   pool,
	reflect.TypeFor[task.Reduce](): reduce,
	reflect.TypeFor[task.Resize](): resize,
	reflect.TypeFor[task.Table]():  elementwise,
	reflect.TypeFor[task.Warp]():   warp,
}

func byFamily(families map[catalog.Family]generator) generator {
	return func(k catalog.Kernel, t task.Task) []Launch { return families[k.Family](k, t) }
}

// Generate returns the launches that compute a task. The kernel must fit it.
func Generate(k catalog.Kernel, t task.Task) []Launch {
	generate := generators[reflect.TypeOf(t.Op)]
	if k.DType == formats.Int64 { // which is only ever moved
		return append(generate(k, t), generate(k, t.Change(0, secondWords))...)
	}
	return generate(k, t)
}
