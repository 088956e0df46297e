package gopt

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// leastRelayoutCost, a nanosecond, keeps a plan from being strewn with free relayouts.
const leastRelayoutCost = 1e-3

// priceRelayouts asks about each value that can be written or read in more than one way. It may
// pass through every available format on every device.
func (s *pricer) priceRelayouts(ctx context.Context) error {
	type siteKey struct {
		graph.Encoding
		shape, labels string
		copies        bool
		frequency     float64
	}
	// Where costs do not depend on a value's name, one answer serves many.
	anonymous := s.Table != nil && s.Table.hasOnlyDefaultRelayouts()
	switch s.Costs.(type) {
	case *profiles.AnalyticModel, transposeCosts:
		anonymous = true
	}
	answered, distinct := map[siteKey]*relayoutTable{}, map[string]*relayoutTable{}
	s.tables = make(map[*graph.Value]*relayoutTable, len(s.met))
	for _, v := range s.met {
		labels := s.unfused(s.facts[v].written, s.facts[v].read)
		if len(labels) < 2 || region.IsLink(v) {
			continue
		}
		s.frequency = s.facts[v].frequency
		rounded := slices.ContainsFunc(labels, func(l int) bool { return s.labels.list[l].bfloat16 })
		for _, f := range s.formatsFor(v) {
			if rounded {
				labels = including(labels, s.labels.number(label{device: graph.CPU, format: f, bfloat16: true}))
			}
			for _, device := range s.context.devices() {
				labels = including(labels, s.labels.number(label{device: device, format: f}))
			}
		}
		slices.Sort(labels)
		key := siteKey{v.Encoding, keyOf(v.Shape), keyOf(labels), s.sharing.RelayoutCopies[v], s.frequency}
		table := answered[key]
		if table == nil {
			table = s.relayoutsBetween(v, labels)
			content := table.content()
			if distinct[content] == nil {
				distinct[content] = table
			}
			table = distinct[content]
		}
		if s.err != nil {
			return fmt.Errorf("relayout of %q: %w", v.Name, s.err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		s.tables[v] = table
		if anonymous {
			answered[key] = table
		}
	}
	return nil
}

// unfused returns the distinct labels of the lists that relayouts can lead from or to.
func (s *pricer) unfused(lists ...[]int) (labels []int) {
	for _, list := range lists {
		for _, l := range list {
			if !s.labels.list[l].fused {
				labels = including(labels, l)
			}
		}
	}
	return labels
}

// keyOf returns a map's key for a list of numbers.
func keyOf(numbers []int) string {
	key := make([]byte, 0, 32)
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return string(key)
}

func (s *pricer) relayoutsBetween(v *graph.Value, labels []int) *relayoutTable {
	table := &relayoutTable{labels: labels}
	site := profiles.Site{Op: opr.Relayout{}, In: []graph.Type{v.Type}, Out: []graph.Type{v.Type}, Node: s.facts[v].name, OwnOut: s.sharing.RelayoutCopies[v]}
	v = &graph.Value{Type: v.Bound(s.typical)}
	for _, i := range labels {
		for _, j := range labels {
			if i == j {
				continue
			}
			from, to := s.labels.list[i], s.labels.list[j]
			if from.summed && to == (label{device: from.device, format: from.format}) {
				table.priced = append(table.priced, solver.Relayout{From: i, To: j, Cost: nanoseconds(leastRelayoutCost)})
				table.kernels = append(table.kernels, profiles.View)
			}
			if from.summed || to.summed || from.bfloat16 != to.bfloat16 && from.format != to.format { // that takes two hops
				continue
			}
			site.Format, site.From, site.Device = formats.OprFormat{In: from.format, Out: to.format}, from.device, to.device
			site.In[0], site.Out[0] = from.typeOf(v), to.typeOf(v)
			if k, ok := s.ask(&site); ok {
				table.priced = append(table.priced, solver.Relayout{From: i, To: j, Cost: nanoseconds(max(k.Cost, leastRelayoutCost))})
				table.kernels = append(table.kernels, k.Name)
			}
		}
	}
	return table
}

// offerRelayouts gives the solver each tensor's relayouts, but for those that no cheapest tree can use.
func (s *pricer) offerRelayouts() {
	type key struct {
		table         *relayoutTable
		written, read string
		reads         int
	}
	type offer struct {
		relayouts []solver.Relayout
		complete  bool
	}
	offers, cut := map[key]offer{}, 0
	for t, v := range s.values {
		facts, table := s.facts[v], s.tables[v]
		if table == nil {
			continue
		}
		k := key{table, keyOf(facts.written), keyOf(facts.read), min(facts.reads, crowd+1)}
		o, known := offers[k]
		if !known {
			stops, complete := s.stops(table, facts)
			o = offer{table.among(stops), complete}
			offers[k] = o
		}
		s.tensors[t].Relayouts = o.relayouts
		if !o.complete {
			cut++
		}
	}
	if cut > 0 {
		s.leftOut = append(s.leftOut, fmt.Sprintf("some routes for %s with too many formats", words.Plural(cut, "tensor")))
	}
}

// stops returns the labels that a tensor's relayouts may lead through, and whether they are all that could help.
func (s *pricer) stops(table *relayoutTable, facts *valueFacts) (stops []int, complete bool) {
	written, read := s.unfused(facts.written), s.unfused(facts.read)
	stops = including(slices.Clone(written), read...)
	if len(stops) == len(table.labels) {
		return stops, true
	}
	room := facts.room() - (len(facts.written) - len(written)) // less the fused labels
	complete = true
	add := func(l int) {
		if len(stops) < room {
			stops = including(stops, l)
		}
		complete = complete && slices.Contains(stops, l)
	}
	longest := 0.0
	for _, from := range written {
		for _, to := range read {
			for _, hop := range table.route(from, to) {
				add(hop.To)
			}
			d := table.distance(from, to)
			if !math.IsInf(d, 1) {
				longest = max(longest, d)
			}
		}
	}
	// A tree for several readers may also fork elsewhere, unless to pass there costs as much as a route for each.
	for _, via := range table.labels {
		in, out := math.Inf(1), math.Inf(1)
		for _, from := range written {
			in = min(in, table.distance(from, via))
		}
		for _, to := range read {
			out = min(out, table.distance(via, to))
		}
		if facts.reads > 1 && in+out < float64(len(read))*longest {
			add(via)
		}
	}
	return stops, complete
}
