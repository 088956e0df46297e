package gopt

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// leastRelayoutCost, a nanosecond, keeps a plan from being strewn with free relayouts.
const leastRelayoutCost = 1e-3

// A relayoutTable holds the priced conversions of all tensors of one type and one set of labels.
type relayoutTable struct {
	priced []solver.Relayout
	plans  map[[2]int]graph.Plan // by source and destination
}

func (s *surveyor) priceRelayouts() error {
	type key struct {
		graph.Encoding
		shape, labels string
		copies        bool
	}
	tables := map[key]*relayoutTable{}
	s.relayouts = make([]*relayoutTable, len(s.tensors))
	for t, labels := range s.candidateLabels() {
		v := s.values[t]
		k := key{v.Encoding, v.Shape.String(), fmt.Sprint(labels), s.sharing.RelayoutCopies[v]}
		if tables[k] == nil {
			tables[k] = s.relayoutsBetween(v.Type, labels, k.copies)
		}
		if s.err != nil {
			return fmt.Errorf("relayout of %q: %w", v.Name, s.err)
		}
		s.relayouts[t], s.tensors[t].Relayouts = tables[k], tables[k].priced
	}
	return nil
}

// candidateLabels returns, for each tensor, the labels that it can be written or read in.
// If those are several, the base format on their devices joins them, as a stop on the way.
func (s *surveyor) candidateLabels() [][]int {
	candidates := make([][]int, len(s.tensors))
	note := func(tensors, labels []int) {
		for i, t := range tensors {
			if !s.labels.list[labels[i]].fused {
				candidates[t] = including(candidates[t], labels[i])
			}
		}
	}
	for _, st := range s.steps {
		for _, c := range st.choices {
			note(st.inputs, c.Inputs)
			note(st.outputs, c.Outputs)
		}
	}
	for t, ends := range candidates {
		if len(ends) > 1 {
			for _, l := range ends {
				hub := label{device: s.labels.list[l].device, format: s.context.base.For(s.values[t].Shape)}
				candidates[t] = including(candidates[t], s.labels.number(hub))
			}
		}
		slices.Sort(candidates[t])
	}
	return candidates
}

func (s *surveyor) relayoutsBetween(t graph.Type, labels []int, copies bool) *relayoutTable {
	table := &relayoutTable{plans: map[[2]int]graph.Plan{}}
	site := profiles.Site{Op: opr.Relayout{}, In: []graph.Type{t}, Out: []graph.Type{t}, OwnOut: copies}
	for _, i := range labels {
		for _, j := range labels {
			if i == j {
				continue
			}
			from, to := s.labels.list[i], s.labels.list[j]
			site.Format, site.From, site.Device = formats.OprFormat{In: from.format, Out: to.format}, from.device, to.device
			site.In[0].Format, site.Out[0].Format = from.format, to.format
			k, ok := s.ask(site)
			if !ok {
				continue
			}
			p := graph.Plan{Format: site.Format, Device: to.device, Kernel: k.Name, Cost: max(k.Cost, leastRelayoutCost)}
			if to.device == graph.CPU {
				p.Device = from.device // a download is the device's work too
			}
			table.priced = append(table.priced, solver.Relayout{From: i, To: j, Cost: nanoseconds(p.Cost)})
			table.plans[[2]int{i, j}] = p
		}
	}
	return table
}
