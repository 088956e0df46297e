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
var table map[reflect.Type]kernels

// A recurrent layer looks its parts up in the table, so the table cannot be a plain initializer.
func init() {
	table = map[reflect.Type]kernels{
		reflect.TypeFor[task.Arithmetic]():  {nil, portable.Arithmetic},
		reflect.TypeFor[task.Attention]():   {newAttention, portable.Attention},
		reflect.TypeFor[task.Cast]():        {nil, portable.Cast},
		reflect.TypeFor[task.Compare]():     {nil, portable.Compare},
		reflect.TypeFor[task.Conv]():        {newConv, portable.Conv},
		reflect.TypeFor[task.Copy]():        {newGather, portable.Copy},
		reflect.TypeFor[task.CumSum]():      {nil, portable.CumSum},
		reflect.TypeFor[task.ExactMatMul](): {nil, portable.ExactMatMul},
		reflect.TypeFor[task.ExactReduce](): {nil, portable.ExactReduce},
		reflect.TypeFor[task.GridFilter]():  {nil, portable.GridFilter},
		reflect.TypeFor[task.GridSample]():  {sampledBy(portable.GridTaps), portable.SampledBy(portable.GridTaps)},
		reflect.TypeFor[task.Interpolate](): {nil, portable.Interpolate},
		reflect.TypeFor[task.Lookup]():      {nil, portable.Lookup},
		reflect.TypeFor[task.Map]():         {newMap, portable.Map},
		reflect.TypeFor[task.MatMul]():      {newMatMul, portable.MatMul},
		reflect.TypeFor[task.Pack]():        {newPack, nil},
		reflect.TypeFor[task.Pool]():        {newPool, portable.Pool},
		reflect.TypeFor[task.Recurrent]():   {newRecurrent, portable.Recurrent},
		reflect.TypeFor[task.Reduce]():      {newReduce, portable.Reduce},
		reflect.TypeFor[task.Resize]():      {newResize, portable.Resize},
		reflect.TypeFor[task.RoiAlign]():    {nil, portable.RoiAlign},
		reflect.TypeFor[task.Scatter]():     {nil, portable.Scatter},
		reflect.TypeFor[task.Select]():      {nil, portable.Select},
		reflect.TypeFor[task.Table]():       {newByteTable, portable.Table},
		reflect.TypeFor[task.TopK]():        {nil, portable.TopK},
		reflect.TypeFor[task.Trig]():        {nil, portable.Trig},
		reflect.TypeFor[task.Warp]():        {sampledBy(portable.WarpTaps), portable.SampledBy(portable.WarpTaps)},
	}
}

var convolutions = map[catalog.Family]generator{
	catalog.Pointwise: newDense,
	catalog.Direct:    newDense,
	catalog.Backward:  newBackward,
	catalog.Winograd2: newWinograd,
	catalog.Winograd4: newWinograd,
	catalog.AMX:       newAMXConv,
	catalog.Depthwise: newDepthwise,
}

func newConv(b *Builder, s *stage) func(task.Task) { return convolutions[s.Family](b, s) }
