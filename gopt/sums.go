package gopt

// A squeeze-and-excite block averages each plane of a tensor that it also reads whole. A producer
// may take those sums as it writes the tensor. It then gives a summed label, which the averaging
// node can take at almost no cost. For every other reader, the label turns into the plain one by a
// hop that moves nothing.

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/internal/fold"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// averager returns the first node that averages each plane of v, or nil.
func (s *surveyor) averager(v *graph.Value) *graph.Node {
	if at := slices.IndexFunc(s.uses[v], averagesPlanes); at >= 0 {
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
func (s *surveyor) maySum(v *fold.Variant) (takes, gives bool) {
	// Only an averager searches its input's readers, or a tensor with many would take quadratic time.
	if averagesPlanes(v.Node) {
		n := s.averager(v.Inputs[0])
		takes = n != nil && v.Name == n.Name
	}
	return takes, len(v.Outputs) == 1 && s.averager(v.Outputs[0]) != nil
}

// offerSums adds the choices that take or give sums. A cost model that does not know of them
// answers with the plain kernel, and so has none.
func (s *surveyor) offerSums(u *unit, v *fold.Variant, site profiles.Site, plain *choice) {
	site.FusedIn, site.FusedOut = false, false
	takes, gives := s.maySum(v)
	site.SummedIn = takes && s.comesFused(v.Inputs[0], label{device: site.Device, format: site.In[0].Format, summed: true})
	site.SummedOut = gives && !takes
	if site.Device != graph.CUDA || !site.SummedIn && !site.SummedOut {
		return
	}
	if c := s.choiceAt(v, &site); c != nil && c.plan.Kernel != plain.plan.Kernel {
		s.add(u, c)
	}
}
