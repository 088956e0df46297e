package opr

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Elemwise applies a chain of steps to its first input. Operands broadcast by NumPy's rule.
// The result has the first input's element type; on integers, each step truncates, and one from 2^53 on is an error.
type Elemwise struct {
	Steps []PostOp
}

// ElemwiseOf returns the operator that applies m to its one or two inputs.
func ElemwiseOf(m Mode) Elemwise {
	step := Activation(m)
	if m.IsBinary() {
		step.Input = 1
	}
	return Elemwise{Steps: []PostOp{step}}
}

func init() { list(Elemwise{}) }

// Kind implements graph.Op.
func (Elemwise) Kind() string { return "Elemwise" }

// Infer implements graph.Op.
func (e Elemwise) Infer(in []graph.Type) ([]graph.Type, error) {
	shape, err := e.shape(in)
	if err != nil {
		return nil, err
	}
	for _, t := range in {
		if t.IsQuantized() {
			return nil, errors.New("an input is quantized, which takes ElemwiseMultiType")
		}
		if t.DType == formats.Float64 {
			return nil, errors.New("an input is float64, which takes Arithmetic or Function")
		}
		if t.DType != in[0].DType && (!t.DType.IsFloat() || !in[0].DType.IsFloat()) {
			return nil, fmt.Errorf("its inputs mix %v and %v", in[0].DType, t.DType)
		}
	}
	return one(in[0].Encoding, shape)
}

func (e Elemwise) shape(in []graph.Type) (formats.Shape, error) {
	if len(in) == 0 {
		return nil, wantInputs(in, 1)
	}
	return inferChain(e.Steps, in[0].Shape, in)
}

// Layout implements graph.LayoutRule.
func (Elemwise) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	inputs, outputs, _ = chainLayout(f, in, out)
	inputs[0] = operandFormat(f.In, in[0].Shape, out[0].Shape)
	return inputs, outputs, !f.IsHybrid()
}

// Work implements graph.WorkCounter.
func (e Elemwise) Work(_, out []graph.Type) float64 { return chainWork(e.Steps, out[0]) }

// Eval implements graph.Evaluator.
func (e Elemwise) Eval(in, out []*graph.Tensor) error {
	evalChain(e.Steps, stretched(reals(in[0]), in[0].Shape, out[0].Shape), in, out[0])
	for _, t := range slices.Concat(in, out) {
		if t.DType.Size() == 8 && slices.ContainsFunc(t.Float64s(), func(v float64) bool { return math.Abs(v) >= 1<<53 }) {
			return errors.New("it would round an integer from 2^53 on, which takes Arithmetic")
		}
	}
	return nil
}

// Chain implements Chained.
func (e Elemwise) Chain() []PostOp { return e.Steps }

// WithChain implements Chained.
func (Elemwise) WithChain(steps []PostOp) Chained { return Elemwise{steps} }

// Permuted implements Permutable.
func (e Elemwise) Permuted(perm []int) graph.Op { return Elemwise{permutedChain(e.Steps, perm)} }
