package engine

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model"
)

// advise adds to the error of a run how to get a program that takes its first unfit input.
func (p *Program) advise(inputs []*graph.Tensor, err error) error {
	if err == nil || len(inputs) != len(p.Graph().Inputs) {
		return err
	}
	for i, port := range p.Graph().Inputs {
		given, want := inputs[i], port.Value
		switch {
		case given == nil:
			return err
		case given.DType == formats.Float32 && want.DType == formats.Float16:
			return fmt.Errorf("%w: to give it float32, compile with WithFloat32Ports(true)", err)
		case given.DType != want.DType:
			return err
		case given.Shape.Equal(want.Shape):
			continue
		case slices.ContainsFunc(p.declared, func(in model.Input) bool { return in.Name == port.Name && allows(in.Shape, given.Shape) }):
			return fmt.Errorf("%w: for that shape, compile with %s or use a Session", err, suggest.Shape(port.Name, given.Shape).Option)
		case suggest.Axes(given.Shape, want.Shape.Equal) == "":
			return fmt.Errorf("%w: the model does not allow that shape, so resize the input or export the model again", err)
		}
		return err
	}
	return err
}

func allows(declared, shape formats.Shape) bool {
	return declared == nil || slices.EqualFunc(declared, shape, func(want, extent int) bool { return want == extent || want == -1 && extent > 0 })
}
