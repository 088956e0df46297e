package opr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

func sameType(a, b graph.Type) bool { return a.Encoding == b.Encoding && a.Shape.Equal(b.Shape) }

func wantScalar(what string, t graph.Type, d formats.DType) error {
	if !sameType(t, graph.Type{Encoding: graph.Encoding{DType: d}}) {
		return fmt.Errorf("%s is %v, want a scalar %v", what, t, d)
	}
	return nil
}

// bodyResults checks that a body takes the operands, and returns the types of its outputs.
func bodyResults(body *graph.Graph, in []graph.Type) (out []graph.Type, err error) {
	if slices.ContainsFunc(slices.Concat(body.Inputs, body.Outputs), func(p graph.Port) bool { return p.Value == nil || p.Value.Dynamic || p.Device != "" }) {
		return nil, errors.New("the inputs and outputs of a body must lie on the CPU, and have shapes that do not depend on values")
	}
	if err := wantInputs(in, len(body.Inputs)); err != nil {
		return nil, err
	}
	for i, port := range body.Inputs {
		if !sameType(in[i], port.Value.Type) {
			return nil, fmt.Errorf("input %d is %v, but %q in its body is %v", i, in[i], port.Name, port.Value.Type)
		}
	}
	for _, port := range body.Outputs {
		out = append(out, port.Value.In(formats.NCHW))
	}
	return out, nil
}

func portFormats(ports []graph.Port) []formats.Format {
	return lists.Map(ports, func(port graph.Port) formats.Format { return port.Value.Format })
}

func evalBody(ctx context.Context, body *graph.Graph, in []*graph.Tensor) ([]*graph.Tensor, error) {
	inputs := make(map[string]*graph.Tensor, len(in))
	for i, port := range body.Inputs {
		inputs[port.Name] = in[i]
	}
	outputs, err := body.Eval(ctx, inputs, nil)
	if err != nil {
		return nil, err
	}
	out := lists.Map(body.Outputs, func(port graph.Port) *graph.Tensor { return outputs[port.Name] })
	return out, ctx.Err()
}
