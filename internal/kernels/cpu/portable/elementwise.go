package portable

import (
	encoding "encoding/binary"
	"math/bits"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The kernels here work on elements in their own types. Each picks one loop when it is bound,
// and runs it along each line of the output.

// strided is elements that lie evenly, from the start of data on.
type strided struct {
	data []byte
	step int
}

func elementsOf[T raw.Element](s strided) ([]T, int) { return raw.Slice[T](s.data), s.step }

// A loop computes n elements of out from as many of each source.
type loop func(n int, out strided, in [3]strided, scratch []byte) error

// byElements returns the kernel that runs a loop over all of a task.
func byElements(f loop) Kernel {
	return Kernel{Bind: func(tile task.Task) Call {
		t := tile.Compact()
		axis := longest(&t.Out)
		return func(buffers [][]byte, scratch []byte) (err error) {
			lines(task.Whole(t.Out.Shape), axis, t.Out.Shape[axis], func(at task.Index, left int) {
				for left > 0 && err == nil {
					n, step := run(&t.Out, at, axis, left)
					var in [3]strided
					for i := range t.In {
						v := &t.In[i]
						n, in[i].step = run(v, at, axis, n)
						in[i].data = memory(v, buffers)[v.At(at):]
					}
					err = f(n, strided{memory(&t.Out, buffers)[t.Out.At(at):], step}, in, scratch)
					at[axis], left = at[axis]+n, left-n
				}
			})
			cleanPadding(&t.Out, memory(&t.Out, buffers))
			return err
		}
	}}
}

// bySize returns the first of the choices for elements of 1 byte, and the others for 2, 4 and 8.
func bySize[F any](d formats.DType, choices ...F) F {
	return choices[bits.TrailingZeros(uint(d.Size()))]
}

// Compare prepares a task.Compare.
func Compare(t task.Task) Kernel {
	return byElements(typed[t.In[0].DType].compare(t.Op.(task.Compare).Relation))
}

// compare takes x > y for y < x.
func compare[T numeric](relation string) loop {
	equal, swapped, mirrored := relation == "equal", relation == "greater", "equal"
	if !equal {
		relation, mirrored = "less", "greater"
	}
	return func(n int, out strided, in [3]strided, _ []byte) error {
		if swapped {
			in[0], in[1] = in[1], in[0]
		}
		holds, step := elementsOf[bool](out)
		x, xStep := elementsOf[T](in[0])
		y, yStep := elementsOf[T](in[1])
		switch {
		case step == 1 && xStep == 1 && yStep == 1:
			compareLines(holds[:n], x[:n], y[:n], equal)
		case step == 1 && xStep == 1 && yStep == 0:
			compareWith(holds[:n], x[:n], y[0], relation)
		case step == 1 && xStep == 0 && yStep == 1:
			compareWith(holds[:n], y[:n], x[0], mirrored)
		default:
			for i := range n {
				a, b := x[i*xStep], y[i*yStep]
				holds[i*step] = a == b && equal || a < b && !equal
			}
		}
		return nil
	}
}

func compareLines[T numeric](holds []bool, x, y []T, equal bool) {
	x, y = x[:len(holds)], y[:len(holds)]
	if equal {
		for i := range holds {
			holds[i] = x[i] == y[i]
		}
		return
	}
	for i := range holds {
		holds[i] = x[i] < y[i]
	}
}

func compareWith[T numeric](holds []bool, x []T, y T, relation string) {
	holds = holds[:len(x)]
	switch relation {
	case "equal":
		for i, v := range x {
			holds[i] = v == y
		}
	case "less":
		for i, v := range x {
			holds[i] = v < y
		}
	default:
		for i, v := range x {
			holds[i] = v > y
		}
	}
}

func compareHalves(relation string) loop {
	return func(n int, out strided, in [3]strided, _ []byte) error {
		holds, step := elementsOf[bool](out)
		x, xStep := elementsOf[float16.Float16](in[0])
		y, yStep := elementsOf[float16.Float16](in[1])
		for i := range n {
			a, b := x[i*xStep].Float32(), y[i*yStep].Float32()
			holds[i*step] = a == b && relation == "equal" || a < b && relation == "less" || a > b && relation == "greater"
		}
		return nil
	}
}

// Select prepares a task.Select.
func Select(t task.Task) Kernel {
	return byElements(bySize[loop](t.Out.DType, choose[uint8], choose[uint16], choose[uint32], choose[uint64]))
}

func choose[T uint8 | uint16 | uint32 | uint64](n int, out strided, in [3]strided, _ []byte) error {
	dst, step := elementsOf[T](out)
	x, xStep := elementsOf[T](in[1])
	y, yStep := elementsOf[T](in[2])
	tests, testStep := in[0].data, in[0].step
	for i := 0; i < n; {
		// Masks are mostly long runs, which are copied whole. Any other element takes no branch, as it may be random.
		run := sameBools(tests[i*testStep:], testStep, n-i)
		if run > 0 && tests[i*testStep] != 0 {
			moveRun(dst[i*step:], step, x[i*xStep:], xStep, run)
			i += run
		} else if run > 0 {
			moveRun(dst[i*step:], step, y[i*yStep:], yStep, run)
			i += run
		}
		for end := min(i+shortestRun, n); i < end; i++ {
			mask := -T(min(tests[i*testStep], 1))
			dst[i*step] = x[i*xStep]&mask | y[i*yStep]&^mask
		}
	}
	return nil
}

const shortestRun = 16

// sameBools returns how many of n bools, a step apart, are sure to equal the first. It counts in whole words.
func sameBools(bools []byte, step, n int) (run int) {
	if step == 0 {
		return n
	}
	all := 0x0101010101010101 * uint64(bools[0])
	for step == 1 && run+8 <= n && encoding.NativeEndian.Uint64(bools[run:]) == all {
		run += 8
	}
	return run
}
