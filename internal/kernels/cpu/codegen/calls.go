package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A call is to a routine, or else to Go code that has the scratch from an offset on.
type call struct {
	routine int
	args    []address
	code    portable.Call
	scratch int
	stage   int
}

// An address in a buffer below 0 lies in the program's chunk of the number ^buffer.
type address struct {
	buffer task.Buffer
	offset int
}

// eachAlike appends the calls that emit makes for each of n indices, which must differ only in
// addresses that move evenly. It asks for the first two, and extrapolates.
func (b *Builder) eachAlike(n int, emit func(one span)) {
	starts := [3]int{len(b.calls)}
	for i := range min(n, 2) {
		emit(span{From: i, To: i + 1})
		starts[i+1] = len(b.calls)
	}
	for i := 2; i < n && !b.stopped(); i++ {
		first, second := b.calls[starts[0]:starts[1]], b.calls[starts[1]:starts[2]]
		if !slices.EqualFunc(first, second, func(c, d call) bool { return c.code == nil && d.code == nil && c.routine == d.routine }) {
			emit(span{From: i, To: i + 1})
			continue
		}
		for j, c := range first {
			c.args = slices.Clone(c.args)
			for k := range c.args {
				c.args[k].offset += i * (second[j].args[k].offset - c.args[k].offset)
			}
			b.calls, b.heap = append(b.calls, c), b.heap+callBytes
		}
	}
}

// callTable is a finished program's calls and their arguments. They are packed, in the order that
// they run, since they will have left the cache by the next run, and a session keeps dozens of tables.
type callTable struct {
	// steps holds the first of each step's parts, and parts the first of each part's calls. One more entry ends each.
	steps, parts []int32
	calls        []packedCall
	args         []packedAddress
	inGo         []goCall
}

type packedCall struct {
	// routine is the complement of an index of inGo, if it is negative.
	routine, stage, firstArg, args int32
}

type goCall struct {
	code    portable.Call
	scratch int
}

// packedAddress has the buffer above the offset.
type packedAddress int64

const offsetBits = 44

func (a packedAddress) unpack() (buffer, offset int) {
	return int(a >> offsetBits), int(a & (1<<offsetBits - 1))
}

func (t *callTable) of(step, part int) []packedCall {
	i := int(t.steps[step]) + part
	return t.calls[t.parts[i]:t.parts[i+1]]
}

func layOut(steps [][][]call) (t callTable) {
	placed := map[*address]int32{} // a recurrent stage repeats its calls
	for _, step := range steps {
		t.steps = append(t.steps, int32(len(t.parts)))
		for _, part := range step {
			t.parts = append(t.parts, int32(len(t.calls)))
			clear(placed)
			for _, c := range part {
				packed := packedCall{int32(c.routine), int32(c.stage), int32(len(t.args)), int32(len(c.args))}
				if c.code != nil {
					packed.routine, t.inGo = ^int32(len(t.inGo)), append(t.inGo, goCall{c.code, c.scratch})
				} else if first, repeated := placed[&c.args[0]]; repeated {
					packed.firstArg = first
				} else {
					placed[&c.args[0]] = packed.firstArg
					for _, a := range c.args {
						t.args = append(t.args, packedAddress(a.buffer)<<offsetBits|packedAddress(a.offset))
					}
				}
				t.calls = append(t.calls, packed)
			}
		}
	}
	t.steps, t.parts = append(t.steps, int32(len(t.parts))), append(t.parts, int32(len(t.calls)))
	t.calls, t.args, t.inGo = slices.Clone(t.calls), slices.Clone(t.args), slices.Clone(t.inGo) // to drop their spare capacity
	return t
}
