package dispatch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/profiles"
)

// countdown is a context that is done after so many looks at it.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestCompileStopsWheneverItsContextEnds(t *testing.T) {
	g := planFor(t, splitBlock(t, true), gopt.Options{})
	const plenty = 1 << 40
	compile := func(looks int64) (left int64, err error) {
		ctx := &countdown{Context: t.Context()}
		ctx.left.Store(looks)
		p, err := Compile(ctx, g, Options{Threads: 1})
		if err == nil {
			err = p.Close()
		}
		return ctx.left.Load(), err
	}
	left, err := compile(plenty)
	if err != nil || plenty-left < int64(len(g.Nodes)) {
		t.Fatalf("it looked at its context %d times, and gave %v", plenty-left, err)
	}
	for looks := int64(0); looks < plenty-left; looks += 1 + looks/2 {
		if _, err := compile(looks); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after %d looks: got %v", looks, err)
		}
	}
}

func TestOverlaps(t *testing.T) {
	memory := make([]byte, 100)
	r := &run{Program: &Program{graph: &graph.Graph{Outputs: []graph.Port{{Name: "a"}, {Name: "b"}}}}}
	tensors := func(bounds ...int) (all []*graph.Tensor) {
		for pair := range slices.Chunk(bounds, 2) {
			all = append(all, &graph.Tensor{Data: memory[pair[0]:pair[1]]})
		}
		return all
	}
	for i, c := range []struct {
		in, out []*graph.Tensor
		want    string
	}{
		{tensors(0, 20, 10, 30), tensors(40, 50, 30, 40), ""},
		{tensors(0, 90), tensors(50, 50, 90, 100), ""},
		{tensors(0, 90, 10, 20), tensors(90, 100, 30, 40), `output "b" shares`},
		{tensors(15, 16), tensors(10, 20, 30, 40), `output "a" shares`},
		{nil, tensors(29, 40, 10, 30), `output "b" shares`},
	} {
		if err := r.checkOverlaps(c.in, c.out); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}

// The portable kernels are the way out where the system kills a process for running generated code.
func TestPortablePlanLoadsNoCode(t *testing.T) {
	layouts, err := gopt.NewContext(profiles.X86)
	if err != nil {
		t.Fatal(err)
	}
	planned, err := gopt.Optimize(splitBlock(t, false), layouts, gopt.Options{Costs: machine{isa: asm.Go}.catalogue(t)})
	if err != nil {
		t.Fatal(err)
	}
	refuse := func([]byte) (func(asm.Args) error, error) { return nil, errors.New("code was loaded") }
	p, err := Compile(t.Context(), planned.Graph, Options{emulate: refuse})
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Close(); err != nil {
		t.Error(err)
	}
}
