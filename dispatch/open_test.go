package dispatch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/opr"
)

// TestOpenRoutinesServeEverySize runs one kernel at many sizes, each on the routines that the others left.
func TestOpenRoutinesServeEverySize(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		if m.emulated || m.isa == asm.Go || m.isa != m.isa.Base() {
			t.Skip("it has no routines of its own to share")
		}
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			for seed := range uint64(max(m.rounds(openRounds), 1)) {
				t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { runAtSizes(t, m, cases[name], seed) })
			}
		}
	})
}

const openRounds = 2

func runAtSizes(t *testing.T, m machine, maker func(d *draw) graph.Op, seed uint64) {
	catalogue, r := m.catalogue(t), rand.New(rand.NewPCG(seed, 1))
	o, format, pick := m.options(r), oneOf(&draw{Rand: r}, testFormats...), r.IntN(60)
	o.Open, o.Shared = true, new(Shared)
	defer o.Shared.Close()
	for _, more := range []int{16, 18, 0, 17, 64, 80, 75, 3} {
		d := &draw{Rand: rand.New(rand.NewPCG(seed, uint64(len(m.isa)))), quantized: seed%4 == 3, more: more}
		op := d.valid(t, maker)
		g, inputs, _ := alone(op, d.inputs)
		want, err := g.Eval(t.Context(), inputs, nil)
		if err != nil {
			t.Fatal(err)
		}
		n := g.Nodes[0]
		if !plan(g, formats.Plain(format)) || len(catalogue.Kernels(aloneSite(n))) == 0 {
			plan(g, formats.Plain(formats.NCHW))
		}
		kernels := catalogue.Kernels(aloneSite(n))
		n.Plan.Kernel = kernels[pick%len(kernels)].Name
		keeper, err := Compile(t.Context(), g, o) // which holds the routines for the later sizes
		if err != nil {
			t.Fatal(err)
		}
		defer keeper.Close()
		got, err := runGuarded(t, g, o, inputs, d.coin(), nil)
		if err == nil {
			err = differ(got[0], want[n.Name], 3e-5, 0)
		}
		if err != nil {
			t.Fatalf("%s in %v on %v: %v\n%+v", n.Plan.Kernel, n.Plan.Format, graph.Types(n.Inputs), err, op)
		}
	}
}

// The routines of a kernel do not grow with the widths that it has been compiled for.
func TestOpenRoutinesAreFew(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		if m.emulated || m.isa == asm.Go || m.isa != m.isa.Base() {
			t.Skip("it has no routines of its own to share")
		}
		d := &draw{Rand: rand.New(rand.NewPCG(1, 1))}
		wide := opr.Square(1, 1, 0)
		wide.Kernel[1], wide.Pad = 128, [4]int{0, 64, 0, 64}
		ops := []graph.Op{
			opr.ConvBias{Conv: d.filter(opr.Square(1, 1, 0), 1, 32, 32, 32)},
			opr.ConvBias{Conv: d.filter(opr.Square(3, 1, 1), 1, 32, 32, 32)},
			opr.Depthwise{Conv: d.filter(opr.Square(3, 2, 1), 32, 32, 32, 1)},
			opr.Pooling{Mode: opr.AveragePool, Global: true},
			opr.ConvBias{Conv: d.filter(wide, 2, 32, 32, 16)},
			opr.Depthwise{Conv: d.filter(wide, 32, 32, 32, 1)},
			opr.Softmax{Axis: 1},
			opr.Pad{Before: []int{0, 0, 1, 2}, After: []int{0, 0, 2, 1}, Border: opr.BorderReflect},
		}
		for _, op := range ops {
			o := Options{Threads: 1, Open: true, Shared: new(Shared)}
			defer o.Shared.Close()
			kernel, early := "", 0
			for width := 130; width < 230; width++ {
				g, _, err := alone(op, []*graph.Tensor{graph.NewTensor(graph.Float32(1, 32, 4, width))})
				if err != nil {
					t.Fatal(err)
				}
				plan(g, formats.Plain(formats.NCHW16))
				if kernel == "" {
					kernel = m.catalogue(t).Kernels(aloneSite(g.Nodes[0]))[0].Name
				}
				g.Nodes[0].Plan.Kernel = kernel
				p, err := Compile(t.Context(), g, o)
				if err != nil {
					t.Fatal(err)
				}
				defer p.Close()
				if width < 200 {
					early = o.Shared.store.Routines()
				}
			}
			if o.Shared.store.Routines() > early+4 {
				t.Errorf("%s: %d routines for 70 widths, and %d for 100", kernel, early, o.Shared.store.Routines())
			}
		}
	})
}
