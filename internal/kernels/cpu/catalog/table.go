package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Family names an algorithm, as the first part of a kernel's name does.
type Family string

// A family is an algorithm for one type of task. Its generator is in package codegen, under the same
// name, so that planning links no kernel. A nil column has the default that its comment gives.
type family struct {
	name Family
	op   reflect.Type
	// kinds says which convolutions it is offered for, and suits which tasks: by default, all.
	kinds convKind
	suits func(t *task.Task) bool
	// paired says that its products are paired, so that it is offered only on a core that gains by that.
	paired bool
	// prepare sets what does not depend on the knobs, such as KR, or returns false.
	prepare func(s *Stage) bool
	// fits appends a stage to a pipeline, with any stages that bring its operands into a form that
	// the generator reads, or returns false. It is nil if there is only a portable kernel.
	fits  func(p *Pipeline, s Stage) bool
	knobs *knobRules
	// cycles estimates the generated kernel, and portableCycles the portable one, which only the
	// first family that suits a task needs.
	cycles, portableCycles func(s *Stage) float64
	// calls counts the calls that it takes however little work it has: by default one for each image, or cache block.
	calls func(s *Stage) int
	// leastISA drops the extensions that it does not use: by default, vectorISA.
	leastISA func(s *Stage) asm.ISA

	// broadcasts says that it reads its first input a word at a time, as a GEMM does, and so in any layout.
	broadcasts bool
	// overwrites says that it can write its result over its input.
	overwrites bool
	// winogradTile is the outputs along each axis of a tile of Winograd's algorithm, or 0.
	winogradTile int
}

var (
	// families is the table of CPU kernels. Of those that suit a task, the first is the plainest.
	families []family
	// rows holds the indices of each task type's families.
	rows = map[reflect.Type][]int{}
)

// Families look each other up in the table, so it cannot be a plain initializer.
func init() {
	families = []family{
		depthwise(), backward(), pointwise(), direct(), amx(), winograd("winograd2", 2), winograd("winograd4", 4),
		paired(), pairedWinograd("pairedwinograd2", 2), pairedWinograd("pairedwinograd4", 4),
		pool(), matMul(), attention(), recurrent(), reduce(),
		relayout(), elementwise(), byteTable[task.Map](), byteTable[task.Table](), gather(), pack(),
		resize(), warp[task.Warp](), warp[task.GridSample](),

		portableOnly[task.Arithmetic]("arithmetic", arithmeticCost),
		portableOnly[task.Cast]("cast", perResult(4)),
		portableOnly[task.Compare]("compare", perResult(2.5)),
		portableOnly[task.ExactMatMul]("matmul", exactMatMulCost),
		portableOnly[task.ExactReduce]("reduce", perOperand(5)),
		portableOnly[task.GridFilter]("resample", portableCost(100)),
		portableOnly[task.Interpolate]("interpolate", interpolateCost),
		portableOnly[task.Lookup]("lookup", lookupCost),
		portableOnly[task.Loop]("loop", loopCost),
		portableOnly[task.RoiAlign]("roialign", roiAlignCost),
		portableOnly[task.Scatter]("scatter", scatterCost),
		portableOnly[task.Select]("select", perResult(3.5)),
		portableOnly[task.TopK]("topk", topKCost),
		portableOnly[task.Trig]("trig", trigCost),
	}
	for i := range families {
		rows[families[i].op] = append(rows[families[i].op], i)
	}
}

func portableOnly[Op task.Op](name Family, cycles func(s *Stage) float64) family {
	return family{name: name, op: reflect.TypeFor[Op](), portableCycles: cycles}
}

// candidates yields the rows of the families that suit a task, or only those of a name. Every task has one, by the table's test.
func candidates(t *task.Task, name Family) func(yield func(row int) bool) {
	return func(yield func(int) bool) {
		kind := kindOf(t)
		for _, row := range rows[reflect.TypeOf(t.Op)] {
			f := &families[row]
			if f.kinds&kind == kind && (name == "" || name == f.name) && (f.suits == nil || f.suits(t)) && !yield(row) {
				return
			}
		}
	}
}

// plainest returns the row of the family that a task's portable kernel is named after.
func plainest(t *task.Task) int {
	for row := range candidates(t, "") {
		return row
	}
	panic("no family of CPU kernels takes " + reflect.TypeOf(t.Op).String())
}

// Families yields each type of task.Op with the families that generate code for it.
func Families(yield func(op reflect.Type, generated []Family) bool) {
	for op, indices := range rows {
		var generated []Family
		for _, row := range indices {
			if families[row].fits != nil {
				generated = append(generated, families[row].name)
			}
		}
		if !yield(op, generated) {
			return
		}
	}
}
