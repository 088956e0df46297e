package graph

import "github.com/layoutopt/layoutopt/formats"

// Op is an operator with its attributes and weights. It is never changed once it is in a
// graph, so graphs share it freely. It speaks only of logical shapes.
//
// An Op may also be a LayoutRule, an Evaluator or a DynamicEvaluator, and a WorkCounter.
type Op interface {
	// Kind names the operator in contexts, plans and model files.
	Kind() string
	// Infer checks the attributes against the inputs and returns the outputs' encodings
	// and shapes. Formats play no part.
	Infer(in []Type) ([]Type, error)
}

// LayoutRule is an Op that refuses some formats, works in hybrids, or gives its operands formats of
// their own. Any other Op reads and writes one format, whichever its context allows.
type LayoutRule interface {
	// Layout returns the format of each input and output when the operator works in f,
	// or false if it cannot. A tensor whose rank is not that of its format is row-major.
	Layout(f formats.OprFormat, in, out []Type) (inputs, outputs []formats.Format, ok bool)
}

// Evaluator is an Op that the reference evaluator can run.
type Evaluator interface {
	// Eval fills out from in. All are row-major, and have the types that Infer saw and gave.
	Eval(in, out []*Tensor) error
}

// DynamicEvaluator is an Op whose outputs' shapes depend on its inputs' values. Its Infer gives dynamic types.
type DynamicEvaluator interface {
	// EvalDynamic returns the outputs. All tensors are row-major, and Infer has accepted the inputs' types.
	EvalDynamic(in []*Tensor) ([]*Tensor, error)
}

// WorkCounter is an Op that does more than move its operands.
type WorkCounter interface {
	// Work returns the number of arithmetic operations, a multiply-add counting as two.
	Work(in, out []Type) float64
}
