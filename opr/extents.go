package opr

import (
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

var errNotOpen = errors.New("it has no open extent, so it must be a Constant")

// Extents gives a small tensor of extents, some of which are open. Binding makes it a [Constant].
type Extents struct {
	DType  formats.DType
	Shape  []int
	Values []int
}

func init() { list(Extents{DType: formats.Int64}) }

// Kind implements graph.Op.
func (Extents) Kind() string { return "Extents" }

// Infer implements graph.Op.
func (e Extents) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 0); err != nil {
		return nil, err
	}
	shape := formats.Shape(e.Shape)
	if shape.Validate() != nil || shape.Size() != len(e.Values) {
		return nil, fmt.Errorf("it has %d values for a shape of %v", len(e.Values), shape)
	}
	if !formats.Shape(e.Values).IsOpen() {
		return nil, errNotOpen
	}
	return one(graph.Encoding{DType: e.DType}, shape)
}

// Bound implements graph.Table.
func (e Extents) Bound() graph.Op {
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: e.DType}, Shape: e.Shape, Format: formats.NCHW})
	for i, v := range e.Values {
		if e.DType.IsInteger() {
			raw.SetInteger(e.DType, t.Data, i, int64(v))
		} else {
			raw.Set(e.DType, t.Data, i, float64(v))
		}
	}
	return Constant{t}
}

// Iota gives the int64s from 0 up to an open extent. Binding makes it a [Constant].
type Iota struct {
	Size int
}

func init() { list(Iota{}) }

// Kind implements graph.Op.
func (Iota) Kind() string { return "Iota" }

// Infer implements graph.Op.
func (o Iota) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 0); err != nil {
		return nil, err
	}
	shape := formats.Shape{o.Size}
	if !shape.IsOpen() {
		return nil, errNotOpen
	}
	return one(graph.Encoding{DType: formats.Int64}, shape)
}

// Bound implements graph.Table.
func (o Iota) Bound() graph.Op {
	counts := raw.Make[int64](o.Size)
	for i := range counts {
		counts[i] = int64(i)
	}
	return Constant{graph.TensorOf(counts, o.Size)}
}
