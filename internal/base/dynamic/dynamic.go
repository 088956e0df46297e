// Package dynamic is what the importer and the dispatcher share to run the part of a model
// whose shapes depend on values.
package dynamic

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// Engine runs operators at the shapes that one run has revealed. All tensors are row-major.
type Engine interface {
	// Node runs a node at once, with no code generated for its shapes.
	Node(n *graph.Node, in []*graph.Tensor) ([]*graph.Tensor, error)
	// Graph runs a graph by a compiled program. Graphs of one key are the same, so build is
	// called only if the engine has no program for that key.
	Graph(key uint64, build func() *graph.Graph, in []*graph.Tensor) ([]*graph.Tensor, error)
	// Err returns an error once the run is no longer wanted.
	Err() error
	// MaxMemory bounds the bytes that tensors may take.
	MaxMemory() int64
}

// Subgraph is an operator that stands for many, and has an engine run them.
type Subgraph interface {
	graph.DynamicEvaluator
	// Operators returns how many it stands for.
	Operators() int
	Run(e Engine, in []*graph.Tensor) ([]*graph.Tensor, error)
}

// WorthCompiling reports whether nodes would take longer in plain Go than planning and generating their code does.
func WorthCompiling(nodes ...*graph.Node) bool {
	const leastWork = 1 << 24 // some milliseconds in plain Go
	work := 0.0
	for _, n := range nodes {
		switch op := n.Op.(type) {
		case opr.Recurrent: // whose loop is only for float64
			work += op.Work(graph.Types(n.Inputs), graph.Types(n.Outputs))
		case opr.Arithmetic, opr.Function, opr.TopK, opr.Trig, opr.Looper, opr.Interpolate: // plain Go either way
		case graph.Control:
			return true
		case graph.WorkCounter:
			work += op.Work(graph.Types(n.Inputs), graph.Types(n.Outputs))
		}
	}
	return work >= leastWork
}
