package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
)

// ElemwiseMultiType is Elemwise on quantized or float operands, with an output encoding of its own.
type ElemwiseMultiType struct {
	Elemwise
	Output graph.Encoding
}

func init() { list(ElemwiseMultiType{}) }

// Kind implements graph.Op.
func (ElemwiseMultiType) Kind() string { return "ElemwiseMultiType" }

// Infer implements graph.Op.
func (e ElemwiseMultiType) Infer(in []graph.Type) ([]graph.Type, error) {
	shape, err := e.shape(in)
	if err != nil {
		return nil, err
	}
	for _, t := range in {
		if err := wantReal(t); err != nil {
			return nil, err
		}
	}
	if wantReal(graph.Type{Encoding: e.Output}) != nil {
		return nil, fmt.Errorf("it cannot give %v", e.Output)
	}
	return one(e.Output, shape)
}

// WithChain implements Chained.
func (e ElemwiseMultiType) WithChain(steps []PostOp) Chained {
	e.Steps = steps
	return e
}

// Permuted implements Permutable.
func (e ElemwiseMultiType) Permuted(perm []int) graph.Op {
	return e.WithChain(permutedChain(e.Steps, perm))
}
