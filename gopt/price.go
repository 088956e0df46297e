package gopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// maxCost, about three hours in microseconds, is the most at which the solver's proofs are exact.
const maxCost = 1e10

// A pricer builds the space of all legal plans by asking the cost model about each site.
type pricer struct {
	*space
	Options
	listing bool // as in job
	typical typical
	uses    map[*graph.Value][]*graph.Node
	ties    map[*byte]int64 // by filterOf
	sharing *lower.Sharing
	groups  *fusion.Groups // as in job
	offered map[offerKey][]formats.OprFormat
	onCPU   map[string]bool // by pinsToCPU

	// repeats holds the choices of earlier variants, by repeatKey, and key is room for one.
	repeats map[string][]pricedOp
	key     []byte

	tensorOf map[*graph.Value]int
	// facts holds what is known of each value, a group's private values included, and met lists them in order.
	facts map[*graph.Value]*valueFacts
	met   []*graph.Value

	// frequencies is as in package region, and frequency weighs the sites at hand.
	frequencies map[*graph.Value]float64
	frequency   float64

	err error // the first answer that made no sense
}

type valueFacts struct {
	// name is what a Site calls it.
	name string
	// frequency is how often it is expected to be made in a run.
	frequency float64
	// written and read hold the labels that some choice has for it.
	written, read []int
	reads         int
	// fused holds the fused and the summed labels that it can be given.
	fused []label
}

// price returns the space of j's plans, or an error if some node cannot run.
func price(ctx context.Context, j job) (*space, error) {
	lacksOrders := j.context.target == profiles.ONNX && j.context.addOrdersOf(j.graph)
	s, err := priceSites(ctx, j)
	if err != nil {
		return nil, err
	}
	s.offerRelayouts()
	held := 0
	for i := range s.units {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		u := &s.units[i]
		s.compose(u)
		if !u.runs() {
			return nil, s.errNoKernel(u)
		}
		if u.heldOnDevice {
			held++
		}
	}
	if held > 0 {
		s.leftOut = append(s.leftOut, fmt.Sprintf("the CPU for %s (placement by %s offers it)", words.Plural(held, "node"), ByCost))
	}
	if s.groups != nil && len(s.groups.Limited) > 0 {
		s.leftOut = append(s.leftOut, "some ways to fuse "+words.Plural(len(s.groups.Limited), "node"))
	}
	if lacksOrders {
		s.leftOut = append(s.leftOut, "most orders of the axes at ranks other than 3 and 4")
	}
	if j.KeepOperators {
		s.leftOut = append(s.leftOut, "fusion of post-ops and Pads")
	}
	return s.space, nil
}

// priceSites does all the asking.
func priceSites(ctx context.Context, j job) (*pricer, error) {
	g := j.graph
	s := &pricer{
		space:    &space{graph: g, given: j.given, context: j.context, budget: j.Budget, weighsBytes: j.weighsBytes, labels: &labelTable{numbers: map[label]int{}}},
		Options:  j.Options,
		groups:   j.groups,
		listing:  j.listing,
		typical:  j.typical,
		ties:     countTies(g),
		uses:     g.Uses(),
		onCPU:    j.pinsToCPU(),
		offered:  map[offerKey][]formats.OprFormat{},
		repeats:  map[string][]pricedOp{},
		tensorOf: make(map[*graph.Value]int, len(g.Nodes)),
		facts:    make(map[*graph.Value]*valueFacts, len(g.Nodes)),
	}
	var err error
	if s.sharing, err = j.sharing(s.leavesDevice); err != nil {
		return nil, err
	}
	names := namesIn(g)
	s.frequencies, s.frequency = region.Frequencies(g), 1
	for _, port := range g.Inputs {
		if err := s.addPort(names.Fresh("input:"+port.Name), port, true); err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
	}
	for _, n := range canonicalOrder(g) {
		s.frequency = s.frequencyOf(n)
		if s.groups == nil {
			s.addUnit(s.unitFor(n, nil), n.Inputs, n.Outputs)
		} else if !s.groups.Absorbed[n] {
			s.addNode(n, s.groups.Of[n])
		}
		if s.err != nil {
			return nil, n.Errorf("%w", s.err)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	for _, port := range g.Outputs {
		if err := s.addPort(names.Fresh("output:"+port.Name), port, false); err != nil {
			return nil, fmt.Errorf("output %q: %w", port.Name, err)
		}
	}
	s.dropUnmatchedFusion()
	if !s.listing {
		s.thinLabels()
	}
	return s, s.priceRelayouts(ctx)
}

// canonicalOrder sorts nodes by depth, then name. Fusion moves nodes, so a problem in the
// graph's own order could break its ties differently when a plan is planned again.
func canonicalOrder(g *graph.Graph) []*graph.Node {
	type ranked struct {
		*graph.Node
		depth int
	}
	depths, list := make(map[*graph.Node]int, len(g.Nodes)), make([]ranked, len(g.Nodes))
	for i, n := range g.Nodes {
		list[i].Node = n
		for _, v := range n.Inputs {
			list[i].depth = max(list[i].depth, depths[v.Producer]+1)
		}
		depths[n] = list[i].depth
	}
	slices.SortFunc(list, func(a, b ranked) int {
		if a.depth != b.depth {
			return a.depth - b.depth
		}
		return cmp.Compare(a.Name, b.Name)
	})
	order := make([]*graph.Node, len(list))
	for i, r := range list {
		order[i] = r.Node
	}
	return order
}

func (s *pricer) addNode(n *graph.Node, group *fusion.Group) {
	u := s.unitFor(n, group)
	onDevice := func(c *choice) bool { return c.plan.Device == s.context.device }
	anywhere := func(*choice) bool { return true }
	// What the model gives as one node is taken apart only if the device cannot run it whole.
	// A table has no rows for such parts, since listing its sites assumes that the device can.
	if s.Table == nil && (group == nil || !group.Absorbs) && !u.runsWith(onDevice) {
		finer := s.groups.Split(n)
		if finer != nil {
			split := s.unitFor(n, finer)
			if split.runsWith(anywhere) && (!u.runsWith(anywhere) || slices.ContainsFunc(split.choices, onDevice)) {
				u = split
			}
		}
	}
	inputs := n.Inputs
	if u.group != nil {
		inputs = u.group.Inputs
	}
	s.addUnit(u, inputs, n.Outputs)
}

func (s *pricer) unitFor(n *graph.Node, group *fusion.Group) unit {
	u := unit{name: n.Name, node: n, group: group}
	if group == nil {
		s.offer(&u, &fusion.Variant{Node: n})
		return u
	}
	for _, variant := range group.Variants {
		s.offer(&u, variant)
	}
	return u
}

// runsWith reports whether the choices that pass a test are enough for u, if their formats allow.
func (u *unit) runsWith(test func(*choice) bool) bool {
	if u.group == nil {
		return slices.ContainsFunc(u.choices, test)
	}
	made := slices.Clone(u.group.Inputs)
	for _, c := range u.choices {
		if test(c) && !slices.ContainsFunc(c.variant.Inputs, func(v *graph.Value) bool { return !slices.Contains(made, v) }) {
			made = including(made, c.variant.Outputs[0])
		}
	}
	return slices.Contains(made, u.node.Outputs[0])
}

func (s *pricer) addUnit(u unit, inputs, outputs []*graph.Value) {
	for _, v := range inputs {
		u.inputs = append(u.inputs, s.tensorOf[v])
		s.facts[v].reads++
	}
	for _, v := range outputs {
		s.tensorOf[v] = len(s.tensors)
		u.outputs = append(u.outputs, len(s.tensors))
		s.tensors, s.values = append(s.tensors, solver.Tensor{Name: v.Name}), append(s.values, v)
	}
	s.units = append(s.units, u)
}

// meet starts the facts of v under that name, if it is new.
func (s *pricer) meet(v *graph.Value, name string) {
	if s.facts[v] == nil {
		s.facts[v], s.met = &valueFacts{name: name, frequency: s.frequency}, append(s.met, v)
	}
}

// addPort adds a unit whose choices are the formats that the caller's buffer may have.
func (s *pricer) addPort(name string, port graph.Port, isInput bool) error {
	v, device := port.Value, cmp.Or(port.Device, graph.CPU)
	if !slices.Contains(s.context.devices(), device) {
		return fmt.Errorf("it is on %s, but target %s has only %v", device, s.context.target, s.context.devices())
	}
	asked := []formats.Format{cmp.Or(port.Format, s.context.base).For(v.Shape)}
	if port.Format == formats.Any {
		asked = s.formatsFor(v)
	}
	u := unit{name: name}
	for i, f := range asked {
		c := &choice{plan: graph.Plan{Format: formats.Plain(f), Device: device}, inBase: i == 0}
		labels := []int{s.labelOf(v, label{device: device, format: f})}
		if isInput {
			c.Outputs = labels
		} else {
			c.Inputs = labels
		}
		u.choices = append(u.choices, c)
	}
	if isInput {
		s.meet(v, port.Name)
		s.addUnit(u, nil, []*graph.Value{v})
	} else {
		s.addUnit(u, []*graph.Value{v}, nil)
	}
	return nil
}

// formatsFor returns the available formats that differ for v, the base format first.
func (s *pricer) formatsFor(v *graph.Value) []formats.Format {
	fitting := []formats.Format{s.context.base.For(v.Shape)}
	for _, f := range s.context.available {
		if f == formats.NCHW || f.Rank() == len(v.Shape) {
			fitting = including(fitting, f.For(v.Shape))
		}
	}
	return fitting
}

// labelOf returns the number that the solver knows l by, as a label of v.
func (s *pricer) labelOf(v *graph.Value, l label) int {
	if isConstant(v.Producer) {
		l = stored
	}
	return s.labels.number(l)
}

func isConstant(n *graph.Node) bool {
	if n == nil {
		return false
	}
	switch n.Op.(type) {
	case opr.Constant, graph.Table:
		return true
	default:
		return false
	}
}

// ask returns the site's kernel, with its cost weighed by how often it runs, and rounded to a whole nanosecond.
func (s *pricer) ask(site *profiles.Site) (profiles.Kernel, bool) {
	site.Precision = s.Precision
	k, ok := s.Costs.Kernel(*site)
	if !ok {
		return k, false
	}
	return s.checked(site, k), true
}

func (s *pricer) checked(site *profiles.Site, k profiles.Kernel) profiles.Kernel {
	if s.err == nil && k.WeightBytes < 0 {
		s.err = fmt.Errorf("kernel %q in %v holds %d bytes of weights", k.Name, site.Format, k.WeightBytes)
	}
	if s.err == nil && !(k.Cost >= 0 && k.Cost <= maxCost) {
		s.err = fmt.Errorf("kernel %q in %v costs %v, want 0 to %g microseconds", k.Name, site.Format, k.Cost, maxCost)
	}
	k.Cost = microseconds(nanoseconds(min(k.Cost*s.frequency, maxCost)))
	return k
}

// errNoKernel names the first part of u that no choice holds, or else u as a whole.
func (s *pricer) errNoKernel(u *unit) error {
	n := u.node
	if u.group != nil {
		at := slices.IndexFunc(u.group.Variants, func(v *fusion.Variant) bool {
			return len(v.Others) == 0 && !slices.ContainsFunc(u.choices, func(c *choice) bool { return c.variant.Holds(v.Name) })
		})
		if at < 0 {
			return n.Errorf("target %s has kernels for it and for the nodes that could be fused with it, but none that relayouts can join", s.context.target)
		}
		n = u.group.Variants[at].Node
	}
	return n.Errorf("target %s has no kernel for it on %v, in any format that the context allows", s.context.target, graph.Types(n.Inputs))
}
