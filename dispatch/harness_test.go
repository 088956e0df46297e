package dispatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/processor"
	"github.com/layoutopt/layoutopt/internal/testutil/emulator"
	"github.com/layoutopt/layoutopt/internal/testutil/guard"
	"github.com/layoutopt/layoutopt/profiles"
)

// machine is an instruction set under test.
type machine struct {
	isa      asm.ISA
	emulated bool
}

// forEachMachine runs f for every instruction set that the processor has. On amd64 the emulator
// runs the rest, unless the tests are short, as they are when the processor is itself emulated.
func forEachMachine(t *testing.T, f func(t *testing.T, m machine)) {
	for _, isa := range asm.ISAs {
		m := machine{isa, !slices.Contains(jit.Host(), isa)}
		if m.emulated && (isa.Arch() != "amd64" || runtime.GOARCH != "amd64" || testing.Short()) {
			continue
		}
		t.Run(string(isa), func(t *testing.T) {
			t.Parallel()
			f(t, m)
		})
	}
}

// rounds scales a number of cases to the machine's speed.
func (m machine) rounds(n int) int {
	switch {
	case testing.Short():
		return n / 8
	case m.emulated || m.isa == asm.Go:
		return n / 4
	default:
		return n
	}
}

func (m machine) target() profiles.Target {
	if m.isa.Arch() == "arm64" {
		return profiles.ARM
	}
	return profiles.X86
}

func (m machine) catalogue(t *testing.T) *profiles.AnalyticModel {
	core, err := processor.Typical(m.isa)
	if err != nil {
		t.Fatal(err)
	}
	core.Adders = true
	c, err := profiles.Analytic(profiles.Machine{Target: m.target(), ISA: string(m.isa), Core: core})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// options draws a thread count, and caches and calls so small that small tensors are cut as large ones are.
func (m machine) options(r *rand.Rand) Options {
	o := Options{Threads: 1 + r.IntN(3), sharesAll: true, caches: catalog.Caches{L1: 1 << 10, L2: 1 << (10 + r.IntN(8))}}
	if r.IntN(3) == 0 {
		o.longestCall = float64(int(100) << r.IntN(8))
	}
	o.Open = r.IntN(2) == 0
	if m.emulated {
		o.emulate = func(code []byte) (func(asm.Args) error, error) {
			routine, err := emulator.Compile(code)
			return func(args asm.Args) error { return routine.Run(&args) }, err
		}
	}
	return o
}

// runGuarded runs a plan with its arena, scratch and outputs full of NaN, and those and its inputs against guard pages.
func runGuarded(t *testing.T, g *graph.Graph, o Options, inputs map[string]*graph.Tensor, atEnd bool, observe func(*graph.Value, *graph.Tensor)) ([]*graph.Tensor, error) {
	p, err := Compile(t.Context(), g, o)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	}()
	poison := func(data []byte) []byte {
		for i := range data {
			data[i] = 0xff
		}
		return data
	}
	r, err := p.take()
	if err != nil {
		return nil, err
	}
	tensors := poison(guard.Bytes(t, p.arenaBytes, atEnd))
	for _, table := range r.buffers {
		table[arena] = tensors
		p.cpu.Attach(table, poison(guard.Bytes(t, p.scratchBytes(), atEnd)))
	}
	p.give(r)
	var in, out []*graph.Tensor
	for _, port := range g.Inputs {
		tensor := &graph.Tensor{Type: port.Value.Type, Data: guard.Bytes(t, port.Value.Bytes(), atEnd)}
		copy(tensor.Data, inputs[port.Name].To(tensor.Format).Data)
		in = append(in, tensor)
	}
	for _, port := range g.Outputs {
		out = append(out, &graph.Tensor{Type: port.Value.Type, Data: poison(guard.Bytes(t, port.Value.Bytes(), atEnd))})
	}
	return out, p.Observe(t.Context(), in, out, observe)
}

// differ compares whole buffers, padding lanes included. Floats may be apart by a fraction of the
// largest, and integers by so many levels.
func differ(got, want *graph.Tensor, fraction, levels float64) error {
	want = want.To(got.Format)
	n, largest := len(got.Data)/got.DType.Size(), 0.0
	for i := range n {
		if v := math.Abs(raw.Get(want.DType, want.Data, i)); v < math.Inf(1) {
			largest = max(largest, v)
		}
	}
	limit := levels
	if got.DType.IsFloat() {
		limit = fraction*largest + 1e-6
	}
	if got.DType == formats.Float16 {
		limit += largest / 1000
	}
	if got.DType == formats.BFloat16 {
		limit += largest / 128
	}
	for i := range n {
		a, b := raw.Get(got.DType, got.Data, i), raw.Get(want.DType, want.Data, i)
		if a != b && !(math.Abs(a-b) <= limit) && !(math.IsNaN(a) && math.IsNaN(b)) {
			return fmt.Errorf("element %d of %v is %v, want %v", i, got.Type, a, b)
		}
	}
	return nil
}
