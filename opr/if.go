package opr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// If runs one of two graphs: Then if its first input, a scalar bool, is true. Each graph takes all of
// its inputs, and gives all of its outputs.
type If struct {
	// One of these may be nil, for a branch that cannot hold at these shapes. Taking it is an error.
	Then, Else *graph.Graph
	// Fault is the text of that error.
	Fault string
}

func init() { list(If{}) }

// Kind implements graph.Op.
func (If) Kind() string { return "If" }

// Bodies implements graph.Control.
func (f If) Bodies() []*graph.Graph {
	return slices.DeleteFunc([]*graph.Graph{f.Then, f.Else}, func(g *graph.Graph) bool { return g == nil })
}

// WithBodies implements graph.Control.
func (f If) WithBodies(bodies []*graph.Graph) graph.Control {
	if f.Then != nil {
		f.Then = bodies[0]
	}
	if f.Else != nil {
		f.Else = bodies[len(bodies)-1]
	}
	return f
}

// Branch returns the index among Bodies of the one that a condition picks.
func (f If) Branch(condition bool) (_ int, err error) {
	defer panics.Catch(&err)
	switch {
	case condition && f.Then == nil || !condition && f.Else == nil:
		return 0, errors.New(cmp.Or(f.Fault, "it lacks the branch that its condition picks"))
	case condition || f.Then == nil:
		return 0, nil
	}
	return 1, nil
}

// Infer implements graph.Op.
func (f If) Infer(in []graph.Type) (out []graph.Type, err error) {
	if len(in) == 0 || f.Then == nil && f.Else == nil {
		return nil, errors.New("it needs a condition and a branch")
	}
	if err := wantScalar("the condition", in[0], formats.Bool); err != nil {
		return nil, err
	}
	for i, body := range f.Bodies() {
		results, err := bodyResults(body, in)
		if err != nil {
			return nil, err
		}
		if i > 0 && !slices.EqualFunc(out, results, sameType) {
			return nil, fmt.Errorf("one branch gives %v, and the other %v", out, results)
		}
		out = results
	}
	return out, nil
}

// Layout implements graph.LayoutRule. Its tensors have the formats that they have in its branches, which must agree.
func (f If) Layout(own formats.OprFormat, _, _ []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	first, last := cmp.Or(f.Then, f.Else), cmp.Or(f.Else, f.Then)
	inputs, outputs = portFormats(first.Inputs), portFormats(first.Outputs)
	return inputs, outputs, own == formats.Plain(formats.NCHW) && slices.Equal(inputs, portFormats(last.Inputs)) && slices.Equal(outputs, portFormats(last.Outputs))
}

// EvalBodies implements graph.Control.
func (f If) EvalBodies(ctx context.Context, in []*graph.Tensor) (_ []*graph.Tensor, err error) {
	defer panics.Catch(&err)
	taken, err := f.Branch(in[0].Data[0] != 0)
	if err != nil {
		return nil, err
	}
	return evalBody(ctx, f.Bodies()[taken], in)
}
