package opr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// While runs a graph again and again. Its kind is Loop. The node and its body have these, in order:
//
//	the node's inputs    the most trips (int64), the first carried values, others that every trip reads
//	the body's inputs    the trip's number from 0, the carried values, those others
//	the body's outputs   the next carried values, others to gather
//	the node's outputs   the last carried values, the gathered ones along a new first axis
//
// The first carried value is a scalar bool, and a trip starts only while it is true.
type While struct {
	Body *graph.Graph
	// Carried counts the carried values.
	Carried int
	// Trips, if not 0, is how many it makes, and any other number is an error. Otherwise what it gathers is dynamic.
	Trips int
}

func init() { list(While{}) }

// Kind implements graph.Op.
func (While) Kind() string { return "Loop" }

// Bodies implements graph.Control.
func (w While) Bodies() []*graph.Graph {
	if w.Body == nil {
		return nil
	}
	return []*graph.Graph{w.Body}
}

// WithBodies implements graph.Control.
func (w While) WithBodies(bodies []*graph.Graph) graph.Control {
	if w.Body != nil {
		w.Body = bodies[0]
	}
	return w
}

// Infer implements graph.Op.
func (w While) Infer(in []graph.Type) ([]graph.Type, error) {
	if w.Body == nil {
		return nil, errors.New("it needs a body")
	}
	out, err := bodyResults(w.Body, in)
	switch {
	case err != nil:
		return nil, err
	case w.Carried < 1 || w.Carried > min(len(in)-1, len(out)) || w.Trips < 0:
		return nil, fmt.Errorf("it cannot carry %d values over %d trips, with %d inputs and %d outputs", w.Carried, w.Trips, len(in), len(out))
	}
	if err := errors.Join(wantScalar("the limit", in[0], formats.Int64), wantScalar("the condition", in[1], formats.Bool)); err != nil {
		return nil, err
	}
	for i, t := range out {
		if i >= w.Carried {
			out[i] = t.Reshaped(slices.Concat(formats.Shape{w.Trips}, t.Shape)...)
			out[i].Dynamic = w.Trips == 0
		} else if !sameType(t, in[1+i]) {
			return nil, fmt.Errorf("carried value %d is %v, and %v after a trip", i, in[1+i], t)
		}
	}
	return out, nil
}

// Layout implements graph.LayoutRule. Its tensors have the formats that they have in its body, where a
// carried value must keep its own, and a gathered one be row-major.
func (w While) Layout(own formats.OprFormat, _, _ []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	inputs, outputs = portFormats(w.Body.Inputs), portFormats(w.Body.Outputs)
	want := slices.Concat(inputs[1:][:w.Carried], slices.Repeat([]formats.Format{formats.NCHW}, len(outputs)-w.Carried))
	return inputs, outputs, own == formats.Plain(formats.NCHW) && slices.Equal(outputs, want)
}

// CheckTrips refuses a number of trips that is too high or, once the loop has ended, too low.
func (w While) CheckTrips(trips int64, ended bool) (err error) {
	defer panics.Catch(&err)
	if w.Trips != 0 && (trips > int64(w.Trips) || ended && trips < int64(w.Trips)) {
		return fmt.Errorf("its limit and its condition do not make for its %d trips", w.Trips)
	}
	return nil
}

// EvalBodies implements graph.Control.
func (w While) EvalBodies(ctx context.Context, in []*graph.Tensor) (_ []*graph.Tensor, err error) {
	defer panics.Catch(&err)
	now, stacks := slices.Clone(in), make([][]byte, len(w.Body.Outputs)-w.Carried)
	trips, held := int64(0), int64(0)
	for ; trips < graph.Elements[int64](in[0])[0] && now[1].Data[0] != 0; trips++ {
		if err := w.CheckTrips(trips+1, false); err != nil {
			return nil, err
		}
		now[0] = graph.TensorOf([]int64{trips})
		out, err := evalBody(ctx, w.Body, now)
		if err != nil {
			return nil, err
		}
		copy(now[1:], out[:w.Carried])
		for i, t := range out[w.Carried:] {
			stacks[i], held = append(stacks[i], t.Data...), held+int64(len(t.Data))
		}
		if held > graph.DefaultMaxMemory {
			return nil, fmt.Errorf("what it gathers in %d trips is over the memory limit of %d bytes", trips+1, int64(graph.DefaultMaxMemory))
		}
	}
	out := now[1:][:w.Carried:w.Carried]
	for i, data := range stacks {
		t := w.Body.Outputs[w.Carried+i].Value.Type
		out = append(out, &graph.Tensor{Type: t.Reshaped(slices.Concat(formats.Shape{int(trips)}, t.Shape)...), Data: data})
	}
	return out, w.CheckTrips(trips, true)
}
