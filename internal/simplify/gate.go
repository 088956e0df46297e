package simplify

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// factorGate turns x + x*gate into x*(gate + 1), which moves the sum to the smaller tensor.
func factorGate(e *editor, n *graph.Node) {
	for _, terms := range eitherWay(n, opr.Add) {
		x, product, ok := singleStep(terms[1].Producer)
		if ok && x == terms[0] && e.sole(terms[1]) && product.Mode == opr.Mul && product.y != nil && product.y.Shape.Size() < x.Shape.Size() {
			gate := e.addChain(product.y.Name+"/plus_one", opr.Elemwise{}, chain{product.y, []boundPostOp{withScalar(opr.Add, 1)}})
			e.set(n, opr.ElemwiseOf(opr.Mul), x, gate)
			return
		}
	}
}
