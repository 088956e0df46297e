package codegen

import (
	"sync"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Float32 weights are packed by generated routines, in the instruction set of the kernel that reads them.
// A model stores each output's weights together, and a kernel wants the outputs side by side:
//
//	for each vector of outputs
//		for each vector of their weights
//			columns[:] = transpose(load(weights))
//			store each column in the row that a table names

// A packingRoutine is a loop whose trips and stride are numbers, so that few serve all the filters.
type packingRoutine func(args *asm.Args)

// The numbers and the loop counter of a packingRoutine.
const (
	packingTrips asm.Number = iota + 1
	packingStride
	packingCounter asm.Reg = asm.Regs - 1
)

// packingRoutines holds them by packingKey until the process ends. Their kinds are few, whatever the models.
var packingRoutines sync.Map

type packingKey struct {
	isa   asm.ISA
	lanes int
	name  string
	sizes [8]int
}

// packingRoutine returns the routine that generate writes, which must depend only on name and sizes.
// It finds so many addresses in the first registers.
func (b *Builder) packingRoutine(s *stage, name string, sizes [8]int, addresses int, generate func(r *routine)) packingRoutine {
	key := packingKey{s.ISA.Base(), s.Lanes, name, sizes}
	build := func() (packingRoutine, error) {
		a := jit.NewAssembler(key.isa, key.lanes)
		for i := range addresses {
			a.Arg(asm.Reg(i), i)
		}
		generate(&routine{Assembler: a, Traits: a.Traits()})
		code, err := a.Finish()
		if err != nil {
			return nil, err
		}
		return b.loadPacking(code)
	}
	if b.Emulate == nil {
		once, _ := packingRoutines.LoadOrStore(key, sync.OnceValues(build))
		build = once.(func() (packingRoutine, error))
	}
	run, err := build()
	if err != nil {
		packingRoutines.Delete(key)
		panics.Throw(err)
	}
	return run
}

func (b *Builder) loadPacking(code []byte) (packingRoutine, error) {
	if b.Emulate != nil {
		emulated, err := b.Emulate(code)
		return func(args *asm.Args) {
			if err := emulated(*args); err != nil {
				panics.Throw(err)
			}
		}, err
	}
	pages, err := jit.Load([][]byte{code})
	return func(args *asm.Args) { jit.Call(pages.Entry(0), args) }, err
}

// A packingCall is room for the arguments of one goroutine's calls.
type packingCall struct {
	args    asm.Args
	numbers [2]int64
}

func (c *packingCall) run(r packingRoutine, trips, stride int, addresses ...unsafe.Pointer) {
	copy(c.args[:], addresses)
	c.numbers, c.args[asm.NumbersArg] = [2]int64{int64(trips), int64(stride)}, unsafe.Pointer(&c.numbers)
	r(&c.args)
}

func start[T float32 | int32](elements []T) unsafe.Pointer { return unsafe.Pointer(&elements[0]) }

// advance moves an address on by so many bytes.
func (r *routine) advance(reg asm.Reg, bytes int) { r.Address(reg, asm.Mem{Base: reg, Disp: bytes}) }

// stride moves an address on by packingStride.
func (r *routine) stride(reg asm.Reg) { r.Address(reg, asm.Mem{Base: reg, Number: packingStride}) }

// transposes reports whether a filter suits a transposer: each output's float32 weights lie together, evenly
// apart, or else the outputs lie side by side already.
func transposes(op *task.Conv) bool {
	stride := inputStep(op) * op.Inputs
	if isInputMajor(op) {
		stride = 1
	}
	suits := op.WeightType == formats.Float32 && op.Groups == 1 && !op.Window[0].Transposed
	for output := 1; suits && output < op.Outputs; output++ {
		suits = op.WeightAt(output, 0, 0, 0)-op.WeightAt(output-1, 0, 0, 0) == stride
	}
	return suits
}

func inputStep(op *task.Conv) int { return op.WeightAt(0, 1, 0, 0) - op.WeightAt(0, 0, 0, 0) }

func isInputMajor(op *task.Conv) bool {
	return op.Taps() == 1 && op.Outputs > 1 && inputStep(op) == op.Outputs && op.WeightAt(1, 0, 0, 0)-op.WeightAt(0, 0, 0, 0) == 1
}

// A transposer lays the weights of a filter's outputs side by side.
type transposer struct {
	packingCall
	*Builder
	stage   *stage
	filter  *task.Conv
	weights []float32
	// stride is the floats from one output's weights to the next one's.
	stride   int
	routines map[[2]int]packingRoutine
}

func (b *Builder) newTransposer(s *stage, f *task.Conv) *transposer {
	stride := f.WeightAt(1, 0, 0, 0) - f.WeightAt(0, 0, 0, 0)
	return &transposer{Builder: b, stage: s, filter: f, weights: raw.Slice[float32](f.Weights), stride: stride, routines: map[[2]int]packingRoutine{}}
}

// longestTransposition is the weights of each output that one call takes, well within a millisecond.
const longestTransposition = 8 << 10

// transpose puts weight first+k of each of some outputs in the row that lies offsets[k] bytes into dst.
func (t *transposer) transpose(dst []float32, outputs span, first int, offsets []int32) {
	if isInputMajor(t.filter) {
		for k, offset := range offsets {
			copy(dst[offset/4:][:outputs.Len()], t.weights[(first+k)*t.filter.Outputs+outputs.From:])
		}
		return
	}
	lanes := t.stage.Lanes
	for _, vector := range outputs.Chunks(lanes) {
		weights := t.weights[t.filter.WeightAt(vector.From, 0, 0, 0)+first:][:(vector.Len()-1)*t.stride+len(offsets)]
		for k := 0; k < len(offsets); {
			columns := min(len(offsets)-k, lanes)
			trips := min(len(offsets)-k, longestTransposition) / columns
			t.run(t.routineFor(vector.Len(), columns), trips, 4*t.stride, start(weights[k:]), start(offsets[k:]), start(dst[vector.From-outputs.From:]))
			k += trips * columns
		}
	}
}

func (t *transposer) routineFor(outputs, columns int) packingRoutine {
	key := [2]int{outputs, columns}
	if t.routines[key] == nil {
		t.routines[key] = t.packingRoutine(t.stage, "transpose", [8]int{outputs, columns}, 3, func(r *routine) { r.transposeWeights(outputs, columns) })
	}
	return t.routines[key]
}

func (r *routine) transposeWeights(outputs, columns int) {
	const weights, offsets, dst, at asm.Reg = 0, 1, 2, 3
	r.LoopBy(packingCounter, packingTrips, func() {
		rows := vecs(0, r.Lanes)
		r.Address(at, asm.Mem{Base: weights})
		for _, row := range rows[:outputs] {
			r.Load(row, asm.Mem{Base: at}, 4*columns)
			r.stride(at)
		}
		for _, row := range rows[outputs:] {
			r.Zero(row)
		}
		transposed, _ := r.Transpose(rows, asm.Vec(r.Lanes))
		for i, column := range transposed[:columns] {
			r.Indirect(at, dst, asm.Mem{Base: offsets, Disp: 4 * i})
			r.Store(asm.Mem{Base: at}, column, r.vectorBytes())
		}
		r.advance(weights, 4*columns)
		r.advance(offsets, 4*columns)
	})
}

// offsetsOf returns the table for transpose that puts each input and tap of a filter in the row that offsetOf
// gives. Any weight that lies between them goes to the row at offset 0.
func offsetsOf(op *task.Conv, offsetOf func(input, ky, kx int) int) []int32 {
	step, width := inputStep(op), op.Window[1].Kernel
	if isInputMajor(op) {
		step = 1
	}
	offsets := make([]int32, (op.Inputs-1)*step+op.Taps())
	for tap := range op.Taps() {
		ky, kx := tap/width, tap%width
		for input := range op.Inputs {
			offsets[input*step+tap] = int32(offsetOf(input, ky, kx))
		}
	}
	return offsets
}
