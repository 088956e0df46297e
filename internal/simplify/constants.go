package simplify

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// workingBytes is about what the reference evaluator needs for each element while it runs.
const workingBytes = 16

// foldConstants evaluates a node that reads only constants, or that gives no elements.
func foldConstants(e *editor, n *graph.Node) {
	out := result(n)
	if out.Shape.IsOpen() {
		return
	}
	if len(n.Inputs) > 0 && out.Shape.Size() == 0 {
		e.set(n, opr.Constant{Value: graph.NewTensor(out.Type)})
	}
	if len(n.Inputs) == 0 || !all(n.Inputs, isConstant) || graph.OpenExtents(n.Op) != nil {
		return
	}
	in := lists.Map(n.Inputs, func(v *graph.Value) *graph.Tensor { return v.Producer.Op.(opr.Constant).Value })
	if chain.Is[opr.Reshape](n) || chain.Is[opr.Reinterpret](n) {
		e.set(n, opr.Constant{Value: &graph.Tensor{Type: out.Type, Data: in[0].Data}})
		return
	}
	e.folded += int64(out.Bytes())
	if e.folded+workingBytes*int64(out.Shape.Size()) > e.maxFolded {
		bail.If(n.Errorf("computing its constant result, %v, goes over the memory limit of %d bytes", out.Type, e.maxFolded))
	}
	folded, err := n.Eval(in)
	bail.If(err)
	e.set(n, opr.Constant{Value: folded[0]})
}

func isConstant(v *graph.Value) bool { return chain.Is[opr.Constant](v.Producer) }
