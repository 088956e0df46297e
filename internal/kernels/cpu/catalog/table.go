package catalog

import (
	"fmt"
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// An entry is what the CPU back end knows of one task type. Its last column, the generator, is in
// package codegen under the same key, so that planning links no kernel.
type entry struct {
	// candidates lists the algorithms for a task. The first is the plainest, which the portable
	// kernel is named after.
	candidates func(t task.Task) []Family
	// fits appends a stage to a pipeline, with any stages that bring its operands into a form that
	// its generator reads. It returns false if the generator cannot take it with those knobs.
	// It is nil for a task type that has only a portable kernel.
	fits func(p *Pipeline, s Stage) bool
	// cost estimates the cycles of the generated kernel, and portableCost those of the portable one.
	cost, portableCost func(s *Stage) float64
}

// table has an entry for each task type.
var table map[reflect.Type]entry

// A pipeline looks its stages up in the table, so the table cannot be a plain initializer.
func init() {
	table = map[reflect.Type]entry{
		reflect.TypeFor[task.Arithmetic]():  {only(Arithmetic), nil, nil, arithmeticCost},
		reflect.TypeFor[task.Attention]():   {only(Attention), attentionFits, attentionCost, attentionPortableCost},
		reflect.TypeFor[task.Cast]():        {only(Cast), nil, nil, perResult(2.5)},
		reflect.TypeFor[task.Compare]():     {only(Compare), nil, nil, perResult(2.5)},
		reflect.TypeFor[task.Conv]():        {convCandidates, convFits, convCost, convPortableCost},
		reflect.TypeFor[task.Copy]():        {only(Gather), gatherFits, gatherCost, portableCost(0)},
		reflect.TypeFor[task.CumSum]():      {only(CumSum), nil, nil, perOperand(1)},
		reflect.TypeFor[task.ExactMatMul](): {only(MatMul), nil, nil, exactMatMulCost},
		reflect.TypeFor[task.ExactReduce](): {only(Reduce), nil, nil, perOperand(2)},
		reflect.TypeFor[task.GridFilter]():  {only(Resample), nil, nil, portableCost(60)},
		reflect.TypeFor[task.GridSample]():  {only(Resample), warpFits, warpCost, warpPortableCost},
		reflect.TypeFor[task.Interpolate](): {only(Interpolate), nil, nil, interpolateCost},
		reflect.TypeFor[task.Lookup]():      {only(Lookup), nil, nil, lookupCost},
		reflect.TypeFor[task.Map]():         {mapCandidates, mapFits, mapCost, portableCost(0)},
		reflect.TypeFor[task.MatMul]():      {only(MatMul), matMulFits, matMulCost, matMulPortableCost},
		reflect.TypeFor[task.Pack]():        {only(Pack), (*Pipeline).add, packCost, portableCost(0)},
		reflect.TypeFor[task.Pool]():        {only(Pool), poolFits, poolCost, poolPortableCost},
		reflect.TypeFor[task.Recurrent]():   {only(Recurrent), recurrentFits, recurrentCost, recurrentCost},
		reflect.TypeFor[task.Reduce]():      {only(Reduce), reduceFits, reduceCost, reducePortableCost},
		reflect.TypeFor[task.Resize]():      {only(Resample), resizeFits, resizeCost, portableCost(6)},
		reflect.TypeFor[task.RoiAlign]():    {only(RoiAlign), nil, nil, roiAlignCost},
		reflect.TypeFor[task.Scatter]():     {only(Scatter), nil, nil, scatterCost},
		reflect.TypeFor[task.Select]():      {only(Select), nil, nil, perResult(3.5)},
		reflect.TypeFor[task.Table]():       {only(Table), tableFits, tableCost, tablePortableCost},
		reflect.TypeFor[task.TopK]():        {only(TopK), nil, nil, topKCost},
		reflect.TypeFor[task.Trig]():        {only(Trig), nil, nil, perResult(35)},
		reflect.TypeFor[task.Warp]():        {only(Resample), warpFits, warpCost, warpPortableCost},
	}
}

func only(f Family) func(task.Task) []Family {
	families := []Family{f}
	return func(task.Task) []Family { return families }
}

// entryOf panics for a type that the table lacks, which its test rules out.
func entryOf(t *task.Task) entry {
	e, listed := table[reflect.TypeOf(t.Op)]
	if !listed {
		panic(fmt.Sprintf("the CPU catalogue lacks %T", t.Op))
	}
	return e
}

// TaskTypes maps the type of each task.Op in the table to whether it has a generated kernel.
func TaskTypes() map[reflect.Type]bool {
	types := map[reflect.Type]bool{}
	for op, e := range table {
		types[op] = e.fits != nil
	}
	return types
}
