package catalog

import (
	"maps"
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// An entry is what the GPU back ends know of one task type. Its fourth column, the generator, is
// in package codegen under the same key, so that planning links no kernel text.
type entry struct {
	// fits checks the family and the knobs. What holds for every task is checked by Kernel.Fits.
	fits func(k Kernel, t *pricedTask) bool
	// candidates appends the kernels that are worth pricing. Some may not fit, and some may repeat.
	candidates func(d *Device, list []Kernel, t *task.Task) []Kernel
	// cost counts what a kernel that fits asks of the device.
	cost func(d *Device, k Kernel, t *pricedTask) work
}

// table has an entry for each task type that a GPU runs. A node that needs another runs on the CPU.
var table = map[reflect.Type]entry{
	reflect.TypeFor[task.Conv]():   {convFits, convCandidates, convCost},
	reflect.TypeFor[task.Copy]():   {copyFits, copyCandidates, copyCost},
	reflect.TypeFor[task.Map]():    {mapFits, mapCandidates, elementwiseCost},
	reflect.TypeFor[task.MatMul](): {matMulFits, matMulCandidates, matMulCost},
	reflect.TypeFor[task.Pool]():   {poolFits, poolCandidates, poolCost},
	reflect.TypeFor[task.Reduce](): {reduceFits, reduceCandidates, reduceCost},
	reflect.TypeFor[task.Resize](): {resizeFits, resizeCandidates, resizeCost},
	reflect.TypeFor[task.Table]():  {lookupFits, elementwiseCandidates, elementwiseCost},
	reflect.TypeFor[task.Warp]():   {warpFits, warpCandidates, warpCost},
}

// TaskTypes returns the types of the task.Op values that have kernels, in no order.
func TaskTypes() []reflect.Type { return slices.Collect(maps.Keys(table)) }

func entryOf(t *task.Task) (entry, bool) {
	e, listed := table[reflect.TypeOf(t.Op)]
	return e, listed
}
