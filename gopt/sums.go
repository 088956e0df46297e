package gopt

// A node may average each plane of a tensor that others read whole, as in squeeze-and-excite. A producer
// may take those sums as it writes the tensor. It then gives a summed label, which the averaging
// node can take at almost no cost. For every other reader, the label turns into the plain one by a
// hop that moves nothing.

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// averager returns the first node that averages each plane of v, or nil.
func (s *pricer) averager(v *graph.Value) *graph.Node {
	at := slices.IndexFunc(s.uses[v], averagesPlanes)
	if at >= 0 {
		return s.uses[v][at]
	}
	return nil
}

func averagesPlanes(n *graph.Node) bool {
	if n == nil || len(n.Inputs) != 1 || len(n.Inputs[0].Shape) != 4 {
		return false
	}
	pool, pools := n.Op.(opr.Pooling)
	r, reduces := n.Op.(opr.Reduce)
	return pools && pool.Global && pool.Mode == opr.AveragePool ||
		reduces && r.Mode == opr.ReduceMean && slices.Equal(r.Axes, []int{formats.H, formats.W})
}

// maySum reports whether v could take the sums of its input from that one's producer, and whether
// it could give those of its output.
func (s *pricer) maySum(v *fusion.Variant) (takes, gives bool) {
	// Only an averager searches its input's readers, or a tensor with many would take quadratic time.
	takes = averagesPlanes(v.Node) && s.averager(v.Inputs[0]) == v.Node
	return takes, len(v.Outputs) == 1 && s.averager(v.Outputs[0]) != nil
}

// offerSums adds the choices that take or give sums. A cost model that does not know of them
// answers with the plain kernel, and so has none.
func (s *pricer) offerSums(u *unit, v *fusion.Variant, site profiles.Site, plain *choice) {
	site.FusedIn, site.FusedOut = false, false
	takes, gives := s.maySum(v)
	site.SummedIn = takes && s.comesFused(v.Inputs[0], label{device: site.Device, format: site.In[0].Format, summed: true})
	site.SummedOut = gives && !takes
	if !site.SummedIn && !site.SummedOut {
		return
	}
	c := s.choiceAt(v, &site)
	if c != nil && c.plan.Kernel != plain.plan.Kernel {
		s.add(u, c)
	}
}
