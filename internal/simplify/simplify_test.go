package simplify

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// foreign has every method of a built-in operator, but nothing says that it means the same.
type foreign struct{ opr.Elemwise }

func (foreign) Kind() string { return "Foreign" }

func TestForeignOperatorsAreLeftAlone(t *testing.T) {
	g := build(func(b net) {
		op := foreign{opr.ElemwiseOf(opr.Identity)}
		b.input("x", 1, 4, 3, 3)
		b.conv("a", "x", 4, 1)
		b.transpose("last", "a", 0, 2, 3, 1)
		b.op("b", op, "last")
		b.op("again", op, "last")
		b.elemwise("c", opr.ReLU, "b")
		b.constant("k", 2)
		b.op("unfolded", op, "k")
	})
	if before, after := text(g), text(simplified(t, g)); after != before {
		t.Errorf("got:\n%s\nwant:\n%s", after, before)
	}
}

func TestPortsStay(t *testing.T) {
	g := build(func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.input("unread", 2)
		b.elemwise("y", opr.Identity, "x")
	})
	g.Inputs[0].Format, g.Outputs[0].Format = formats.NHWC, formats.Any
	g.Outputs = append(g.Outputs, graph.Port{Name: "again", Value: g.Outputs[0].Value})
	s := simplified(t, g)
	x := s.Inputs[0].Value
	want := []graph.Port{{Name: "x", Format: formats.NHWC, Value: x}, {Name: "y", Format: formats.Any, Value: x}, {Name: "again", Value: x}}
	if got := append(s.Inputs[:1:1], s.Outputs...); len(s.Nodes) > 0 || len(s.Inputs) != 2 || !slices.Equal(got, want) {
		t.Errorf("ports are %v, want %v, around:\n%s", got, want, text(s))
	}
}

func TestAFusedNodeKeepsTheNameOfItsConvolution(t *testing.T) {
	n := simplified(t, build(examples["channels_last_block"])).Nodes[2]
	if n.Name != "product" || result(n).Name != "y" {
		t.Errorf("node %q makes %q, want product and y", n.Name, result(n).Name)
	}
}

func TestNewNamesAvoidTheOriginals(t *testing.T) {
	g := build(func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("a", "x", 4, 1)
		b.transpose("last", "a", 0, 2, 3, 1)
		b.elemwise("y/turned", opr.Abs, "last")
		b.elemwise("y", opr.Neg, "y/turned")
	})
	if got := result(simplified(t, g).Nodes[0]).Name; got != "y/turned2" {
		t.Errorf("the convolution makes %q, want y/turned2", got)
	}
}

func TestFoldingStopsAtTheMemoryLimit(t *testing.T) {
	g := build(func(b net) {
		b.constant("k", 1, 1)
		b.op("huge", opr.Broadcast{Shape: []int{1000, 1000}}, "k")
	})
	err := Run(t.Context(), g, Options{MaxMemory: 1 << 20})
	if fault, ok := errors.AsType[*graph.NodeError](err); !ok || fault.Node != "huge" || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("got %v, want the memory limit at node huge", err)
	}
}

func TestVerifyNamesThePass(t *testing.T) {
	g := build(examples["schedule"])
	g.Nodes[1].Name = g.Nodes[0].Name
	if err := Run(t.Context(), g, Options{Verify: true}); err == nil || !strings.Contains(err.Error(), `pass "cleanup"`) {
		t.Errorf("got %v, want the first pass named", err)
	}
}

// large holds graphs of about n nodes, in the shapes that could make a pass quadratic.
var large = map[string]func(b net, n int){
	"blocks": func(b net, n int) {
		b.input("x0", 1, 4, 4, 8)
		for i := range n / 10 {
			name := func(stem string) string { return fmt.Sprint(stem, i) }
			b.transpose(name("first"), name("x"), 0, 3, 1, 2)
			b.shuffle(name("shuffled"), name("first"))
			b.conv(name("conv"), name("shuffled"), 8, 1)
			b.transpose(name("last"), name("conv"), 0, 2, 3, 1)
			b.with(name("scaled"), opr.Mul, name("last"), b.noise(8))
			b.elemwise(name("gate"), opr.Sigmoid, name("scaled"))
			b.elemwise(name("silu"), opr.Mul, name("gate"), name("scaled"))
			b.elemwise(fmt.Sprint("x", i+1), opr.Add, name("silu"), name("x"))
		}
	},
	"chain": func(b net, n int) {
		b.input("x0", 1, 4)
		for i := range n {
			b.elemwise(fmt.Sprint("x", i+1), opr.Tanh, fmt.Sprint("x", i))
		}
	},
	"fan": func(b net, n int) {
		b.input("x", 1, 4)
		var parts []string
		for i := range n {
			parts = append(parts, fmt.Sprint("y", i))
			b.by(parts[i], opr.Add, "x", float32(i+1))
		}
		b.concat("z", parts...)
	},
}

func TestWorkIsLinear(t *testing.T) {
	for name, define := range large {
		allocations := func(n int) float64 {
			g := build(func(b net) { define(b, n) })
			return testing.AllocsPerRun(1, func() {
				if err := Run(t.Context(), g.Clone(), Options{}); err != nil {
					t.Fatal(err)
				}
			})
		}
		if small, big := allocations(200), allocations(2000); big > 11*small {
			t.Errorf("%s: ten times the nodes take %.1f times the allocations", name, big/small)
		}
	}
}

func BenchmarkTenThousandNodes(bench *testing.B) {
	for name, define := range large {
		g := build(func(b net) { define(b, 10_000) })
		bench.Run(name, func(bench *testing.B) {
			for bench.Loop() {
				if err := Run(bench.Context(), g.Clone(), Options{}); err != nil {
					bench.Fatal(err)
				}
			}
		})
	}
}
