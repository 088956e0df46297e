package gputest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/opr"
)

// Case is one node, its inputs, and the kernel to run it with.
type Case struct {
	Name   string
	Node   *graph.Node
	Inputs []*graph.Tensor
	Kernel string
	// Inside puts each tensor of rank 4 in the middle of a larger one, as a Slice or a Concat may.
	Inside bool
	// Next, if not nil, reads this case's output and shares its kernel. Only Arena.Commands takes such a pair.
	Next *Case
}

func (c Case) String() string {
	return fmt.Sprintf("%s by %s, %v to %v, inside %t", c.Name, c.Kernel, graph.Types(c.Node.Inputs), c.Node.Outputs[0].Type, c.Inside)
}

// NewCase returns op, working in a format, on random inputs of those types. It has no kernel yet.
func NewCase(t testing.TB, r *rand.Rand, name string, op graph.Op, f formats.OprFormat, in ...graph.Type) Case {
	t.Helper()
	var g graph.Graph
	var values []*graph.Value
	for i, typ := range in {
		values = append(values, g.AddInput(fmt.Sprint("in", i), typ))
	}
	n, err := g.Add(name, op, values...)
	must(t, err)
	inputs, outputs, ok := n.Formats(f)
	if !ok {
		t.Fatal(n.Errorf("it cannot work in %v", f))
	}
	c := Case{Name: name, Node: n}
	n.Outputs[0].Format = outputs[0]
	for i, v := range values {
		v.Format = inputs[i]
		c.Inputs = append(c.Inputs, noise(r, v.Type))
	}
	return c
}

// noise returns a tensor whose floats lie between -1 and 1, and are exact in float16.
func noise(r *rand.Rand, t graph.Type) *graph.Tensor {
	return randgraph.Noise(r, t, func() float32 { return float32(r.IntN(2048)-1024) / 1024 })
}

// Arena lays tensors out on a device, with gaps between them.
type Arena struct{ Bytes int }

func (a *Arena) place(t graph.Type, inside bool) lower.Operand {
	const gap = 256
	outer, start := t, make([]int, len(t.Shape))
	inside = inside && len(t.Shape) == 4
	if inside {
		block := t.Format.Block()
		outer.Shape, start = slices.Clone(t.Shape), []int{0, block, 1, 1}
		outer.Shape[formats.C] += block
		outer.Shape[formats.H] += 2
		outer.Shape[formats.W] += 3
	}
	o := lower.Operand{Encoding: t.Encoding, Layout: outer.Layout(), Buffer: backend.Arena, Offset: task.RoundUp(a.Bytes, gap) + gap}
	a.Bytes = o.Offset + outer.Bytes()
	if inside {
		o, _ = lower.Alias(opr.Slice{Start: start, Step: []int{1, 1, 1, 1}, Size: t.Shape}, o, t)
	}
	return o
}

// Placed is a case whose tensors have their places.
type Placed struct {
	backend.Command
	In  []lower.Operand
	Out lower.Operand
}

// Place finds room for a case. Its step has no tasks if no kernel could compute it.
func (a *Arena) Place(c Case) Placed {
	_, dense := c.Node.Op.(opr.Transpose)
	p := Placed{Command: backend.Command{Node: c.String(), Kernel: c.Kernel}}
	for _, v := range c.Node.Inputs {
		p.In = append(p.In, a.place(v.Type, c.Inside && !dense))
	}
	p.Out = a.place(c.Node.Outputs[0].Type, c.Inside && !dense)
	if tasks, ok := lower.Tasks(c.Node.Op, p.In, p.Out); ok {
		p.Tasks = tasks
	}
	return p
}

// Commands finds room for a case and for its Next, and returns a command for each.
func (a *Arena) Commands(c Case) []backend.Command {
	first := a.Place(c).Command
	if c.Next == nil {
		return []backend.Command{first}
	}
	second := a.Place(*c.Next).Command
	if strings.HasSuffix(c.Kernel, string(catalog.Fused)) {
		first.Tasks[0].Out.LineBuffer = 1
	}
	second.Tasks[0].In[0] = first.Tasks[0].Out
	return []backend.Command{first, second}
}
