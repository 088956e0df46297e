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
	for _, n := range s.uses[v] {
		if n == nil || len(v.Shape) != 4 || len(n.Inputs) != 1 {
			continue
		}
		if pool, is := n.Op.(opr.Pooling); is && pool.Global && pool.Mode == opr.AveragePool {
			return n
		}
		if r, is := n.Op.(opr.Reduce); is && r.Mode == opr.ReduceMean && slices.Equal(r.Axes, []int{formats.H, formats.W}) {
			return n
		}
	}
	return nil
}

// maySum reports whether v could take the sums of its input from that one's producer, and whether
// it could give those of its output.
func (s *surveyor) maySum(v *fold.Variant) (takes, gives bool) {
	if len(v.Inputs) == 1 {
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
