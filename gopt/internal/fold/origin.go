package fold

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// Origin relates a simplified graph to the graph that it was made from. It goes by names: the
// simplifier leaves a folded node the name of its first member, and the value of its last.
type Origin struct {
	given map[string]*graph.Node
	// into holds the simplified node that took on each given node's work, and members the reverse, in order.
	into    map[*graph.Node]*graph.Node
	members map[*graph.Node][]*graph.Node
	kept    map[string]*graph.Node
}

// Trace compares two graphs without plans. It keeps both.
func Trace(given, simplified *graph.Graph) *Origin {
	o := &Origin{
		given: make(map[string]*graph.Node, len(given.Nodes)), kept: make(map[string]*graph.Node, len(simplified.Nodes)),
		into: map[*graph.Node]*graph.Node{}, members: map[*graph.Node][]*graph.Node{},
	}
	producers := make(map[string]*graph.Node, len(simplified.Nodes))
	for _, n := range simplified.Nodes {
		o.kept[n.Name] = n
		for _, v := range n.Outputs {
			producers[v.Name] = n
		}
	}
	for _, n := range slices.Backward(given.Nodes) {
		o.given[n.Name] = n
		host := o.kept[n.Name]
		if host == nil {
			if len(n.Outputs) > 0 && producers[n.Outputs[0].Name] != nil {
				o.into[n] = producers[n.Outputs[0].Name]
			}
			if host = o.into[n]; host == nil {
				continue
			}
			o.members[host] = append(o.members[host], n)
		}
		// A node whose value is gone went into its first reader, which is the last to be met here.
		for _, v := range n.Inputs {
			if v.Producer != nil && o.kept[v.Producer.Name] == nil {
				o.into[v.Producer] = host
			}
		}
	}
	for _, members := range o.members {
		slices.Reverse(members)
	}
	return o
}

// Into returns the name of the simplified node that does the work of a given node which is gone.
// It is empty for any other name, and for a node that no output needed.
func (o *Origin) Into(name string) string {
	if n := o.given[name]; o.kept[name] == nil && o.into[n] != nil {
		return o.into[n].Name
	}
	return ""
}

// Has reports whether the given graph has a node of that name.
func (o *Origin) Has(name string) bool { return o.given[name] != nil }

// postOps returns the elementwise nodes that followed n's namesake and are now part of n.
func (o *Origin) postOps(n *graph.Node) (nodes []*graph.Node) {
	host := o.given[n.Name]
	if host == nil || len(o.members[n]) == 0 {
		return nil
	}
	follows := map[*graph.Node]bool{host: true}
	for _, m := range o.members[n] {
		follows[m] = slices.ContainsFunc(m.Inputs, func(v *graph.Value) bool { return follows[v.Producer] })
		if follows[m] && (isElementwise(m.Op) || requantizes(m)) {
			nodes = append(nodes, m)
		}
	}
	return nodes
}

// padding returns the Pad or Concat, now gone, that a given value came from by way of other nodes that are gone.
func (o *Origin) padding(v *graph.Value) *graph.Node {
	for n := v.Producer; n != nil && o.kept[n.Name] == nil && len(n.Inputs) > 0; n = n.Inputs[0].Producer {
		switch n.Op.(type) {
		case opr.Pad, opr.Concat:
			return n
		}
	}
	return nil
}

func requantizes(n *graph.Node) bool {
	_, converts := n.Op.(opr.TypeCvt)
	return converts && n.Inputs[0].IsQuantized() && n.Outputs[0].IsQuantized()
}

func isElementwise(op graph.Op) bool {
	switch op.(type) {
	case opr.Elemwise, opr.ElemwiseMultiType:
		return true
	default:
		return false
	}
}
