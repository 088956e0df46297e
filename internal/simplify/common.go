package simplify

import (
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// maxRivals bounds the nodes that one is compared with, which keeps the pass linear.
const maxRivals = 16

// mergeCommon keeps one of the nodes that apply the same operator to the same inputs.
func mergeCommon(e *editor) {
	type key struct {
		kind        string
		first, last *graph.Value
		mode        opr.Mode
		number      float32
	}
	seen := map[key][]*graph.Node{}
	e.sweep(func(e *editor, n *graph.Node) {
		if len(n.Inputs) == 0 || e.sole(n.Inputs[0]) {
			return
		}
		k := key{kind: n.Op.Kind(), first: n.Inputs[0], last: n.Inputs[len(n.Inputs)-1]}
		if op, ok := n.Op.(opr.Chained); ok && len(op.Chain()) > 0 {
			s := chain.Step{PostOp: op.Chain()[0]}
			k.mode = s.Mode
			k.number, _ = s.Scalar()
		}
		for _, rival := range seen[k] {
			if slices.Equal(rival.Inputs, n.Inputs) && reflect.DeepEqual(rival.Op, n.Op) {
				e.replace(result(n), result(rival))
				return
			}
		}
		if len(seen[k]) < maxRivals {
			seen[k] = append(seen[k], n)
		}
	})
}
