package gputest

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// Check runs the cases as one program, and holds each to the reference evaluator: bytes and padding
// lanes exactly. All other memory holds NaNs, which must be neither read nor changed.
func Check(t *testing.T, d backend.Device, cases []Case) {
	t.Helper()
	var arena Arena
	placed, steps := make([]Placed, len(cases)), make([]backend.Command, len(cases))
	for i, c := range cases {
		placed[i] = arena.Place(c)
		if placed[i].Tasks == nil {
			t.Fatalf("%v: it has no tasks", c)
		}
		steps[i] = placed[i].Command
	}
	before := bytes.Repeat([]byte{0xff}, arena.Bytes)
	for i, c := range cases {
		for j, in := range c.Inputs {
			for inArena, inTensor := range elements(placed[i].In[j], in.Type) {
				copy(before[inArena:], in.Data[inTensor:][:in.DType.Size()])
			}
		}
	}
	after, err := runOnArena(d, steps, before)
	must(t, err)
	for i, c := range cases {
		want, err := c.Node.Eval(c.Inputs)
		must(t, err)
		got, size := graph.NewTensor(want[0].Type), want[0].DType.Size()
		for inArena, inTensor := range elements(placed[i].Out, got.Type) {
			copy(got.Data[inTensor:], after[inArena:][:size])
			copy(before[inArena:], after[inArena:][:size])
		}
		if err := compare(got, want[0]); err != nil {
			t.Errorf("%v: %v", c, err)
		}
	}
	for at := range before {
		if before[at] != after[at] {
			near := slices.IndexFunc(placed, func(p Placed) bool { return p.In[0].Offset > at })
			t.Fatalf("byte %d is no output's, and was written, perhaps by %v", at, cases[(max(near, 0)+len(cases)-1)%len(cases)])
		}
	}
}

// runOnArena uploads a whole arena, runs the steps, and returns the arena as they left it.
func runOnArena(d backend.Device, steps []backend.Command, arena []byte) (after []byte, err error) {
	steps = slices.Concat(
		[]backend.Command{{Node: "upload", Transfer: &backend.Transfer{From: 1, Bytes: len(arena)}}},
		steps,
		[]backend.Command{{Node: "download", Transfer: &backend.Transfer{To: 2, Bytes: len(arena)}}})
	program, err := d.Compile(steps, len(arena))
	if err != nil {
		return nil, err
	}
	stream, err := program.NewStream()
	after = make([]byte, len(arena))
	if err == nil {
		err = stream.Run(task.Span{To: len(steps)}, [][]byte{nil, arena, after}, nil)
	}
	return after, cmp.Or(err, program.Close())
}

// elements yields where each element, padding lanes included, lies in the arena and in a dense tensor.
func elements(o lower.Operand, t graph.Type) iter.Seq2[int, int] {
	dense, shape, size := t.Layout(), slices.Clone(t.Shape), t.DType.Size()
	if dense.Block > 1 {
		shape[formats.C] = task.RoundUp(shape[formats.C], dense.Block)
	}
	return func(yield func(int, int) bool) {
		for _, index := range shape.Indices() {
			if !yield(o.Offset+o.Layout.Offset(index...)*size, dense.Offset(index...)*size) {
				return
			}
		}
	}
}

func compare(got, want *graph.Tensor) error {
	peak := 0.0
	for _, v := range want.Float64s() {
		if math.Abs(v) <= math.MaxFloat32 {
			peak = max(peak, math.Abs(v))
		}
	}
	tolerance := peak * map[formats.DType]float64{formats.Float32: 1e-5, formats.Float16: 1e-3}[want.DType]
	for i := range len(want.Data) / want.DType.Size() {
		a, b := raw.Get(got.DType, got.Data, i), raw.Get(want.DType, want.Data, i)
		if a != b && !(math.Abs(a-b) <= tolerance) && (!math.IsNaN(a) || !math.IsNaN(b)) {
			return fmt.Errorf("stored element %d is %v, want %v", i, a, b)
		}
	}
	return nil
}

// CheckSetConstants compiles a depthwise convolution, gives it other weights, and holds it to those.
// Other post-ops need another kernel, and must be refused.
func CheckSetConstants(t *testing.T, d backend.Device, kernel string) {
	t.Helper()
	m := Maker{rand.New(rand.NewPCG(1, 1)), formats.Float32}
	var cases []Case
	for _, post := range [][]opr.PostOp{nil, nil, {opr.Activation(opr.ReLU)}} {
		conv := m.Conv(opr.Square(3, 1, 1), 8, 8, 8, false)
		conv.Post = post
		c := NewCase(t, m.Rand, "depthwise", opr.Depthwise{Conv: conv}, formats.Plain(formats.NHWC), m.Tensor(1, 8, 4, 4))
		c.Kernel = kernel
		cases = append(cases, c)
	}
	Check(t, replacing{d, t, cases[1], cases[2]}, cases[:1])
}

// replacing compiles one case, and then sets the constants of the commands that it was asked to compile.
type replacing struct {
	backend.Device
	t                 *testing.T
	compiled, refused Case
}

func (r replacing) Compile(commands []backend.Command, arenaBytes int) (backend.Program, error) {
	with := func(c Case) []backend.Command {
		other := slices.Clone(commands)
		other[1].Tasks = new(Arena).Place(c).Tasks
		return other
	}
	program, err := r.Device.Compile(with(r.compiled), arenaBytes)
	if err != nil {
		return nil, err
	}
	if program.SetConstants(with(r.refused)) == nil {
		r.t.Errorf("%v was taken for %v", r.refused, r.compiled)
	}
	return program, program.SetConstants(commands)
}
