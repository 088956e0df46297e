package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// RelayoutKind is the kind of the operator that moves a value to another format or device.
const RelayoutKind = "Relayout"

// Verify checks that g is well formed: names are unique, values are made before they are
// read, and types are what the operators infer. In a planned graph, every value must also
// be in the format and on the device that the nodes on both sides of it were planned for.
// Clone, Uses, Prune and Directed expect a graph that is well formed.
func (g *Graph) Verify() (err error) {
	defer panics.Catch(&err)
	if g == nil {
		return errors.New("the graph is nil")
	}
	return g.verify(make(map[string]bool, len(g.Nodes)))
}

// verify takes the names of the nodes so far, if g is a body.
func (g *Graph) verify(names map[string]bool) error {
	if len(names)+len(g.Nodes) > MaxNodes {
		return fmt.Errorf("%d nodes are over the limit of %d", len(names)+len(g.Nodes), MaxNodes)
	}
	v := verifier{planned: g.Target != "", values: make(map[string]*Value, len(g.Nodes))}
	if err := v.ports("input", g.Inputs, func(in *Value) error { return v.define(in, nil) }); err != nil {
		return err
	}
	for i, n := range g.Nodes {
		if n == nil {
			return fmt.Errorf("node %d is nil", i)
		}
		if names[n.Name] {
			return n.Errorf("another node has that name")
		}
		names[n.Name] = true
		for _, body := range n.Bodies() {
			if body.Target != g.Target {
				return n.Errorf("its body is planned for %q, want %q", body.Target, g.Target)
			}
			if err := body.verify(names); err != nil {
				return n.Errorf("%w", err)
			}
		}
		if err := v.node(n); err != nil {
			return n.Errorf("%w", err)
		}
	}
	if len(g.Outputs) == 0 {
		return errors.New("the graph has no outputs")
	}
	if err := v.ports("output", g.Outputs, v.read); err != nil {
		return err
	}
	return cmp.Or(g.verifyFusion(), g.verifyRanges())
}

type verifier struct {
	planned bool
	values  map[string]*Value
}

func (v verifier) define(value *Value, producer *Node) error {
	switch {
	case value == nil:
		return errors.New("a value is nil")
	case v.values[value.Name] != nil:
		return fmt.Errorf("two values are named %q", value.Name)
	case value.Dynamic && producer == nil:
		return errors.New("its type is dynamic, which only a node's result can be")
	case value.Producer != producer:
		return fmt.Errorf("value %q names another producer", value.Name)
	case value.Format != value.Format.For(value.Shape):
		return fmt.Errorf("value %q of shape %v cannot be in format %q", value.Name, value.Shape, value.Format)
	case !v.planned && (value.Format != formats.NCHW || value.Device != CPU || value.Fused):
		return fmt.Errorf("value %q has a layout, but the graph has no target", value.Name)
	case value.DType == formats.BFloat16 && (!v.planned || value.Device != CPU || value.Dynamic):
		return fmt.Errorf("value %q: %w on the CPU", value.Name, errBFloat16)
	}
	v.values[value.Name] = value
	return value.Validate()
}

func (v verifier) read(value *Value) error {
	if value == nil {
		return errors.New("a value is nil")
	}
	if v.values[value.Name] != value {
		return fmt.Errorf("value %q is read before it is made", value.Name)
	}
	return nil
}

func (v verifier) ports(side string, ports []Port, visit func(*Value) error) error {
	names := map[string]bool{}
	for _, p := range ports {
		err := visit(p.Value)
		asked := p.Format != "" && p.Format != formats.Any
		switch {
		case err != nil:
		case names[p.Name]:
			err = errors.New("it is listed twice")
		case p.Value.DType == formats.BFloat16:
			err = errBFloat16
		case asked && !p.Format.Valid():
			err = fmt.Errorf("unknown format %q", p.Format)
		case asked && v.planned && p.Value.Format != p.Format.For(p.Value.Shape):
			err = fmt.Errorf("it is in %s, want %s", p.Value.Format, p.Format)
		case v.planned && p.Value.Device != cmp.Or(p.Device, CPU):
			err = fmt.Errorf("it is on %s, want %s", p.Value.Device, cmp.Or(p.Device, CPU))
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", side, p.Name, err)
		}
		names[p.Name] = true
	}
	return nil
}

func (v verifier) node(n *Node) error {
	for _, in := range n.Inputs {
		if err := v.read(in); err != nil {
			return err
		}
	}
	types, err := n.infer()
	if err != nil {
		return err
	}
	if len(types) != len(n.Outputs) {
		return fmt.Errorf("it has %d outputs, want %d", len(n.Outputs), len(types))
	}
	for i, out := range n.Outputs {
		if err := v.define(out, n); err != nil {
			return err
		}
		want := types[i].In(out.Format)
		if !out.widened().Equal(want) {
			return fmt.Errorf("output %q is %v, want %v", out.Name, out.Type, want)
		}
	}
	if v.planned {
		return n.verifyPlan()
	}
	return nil
}

func (n *Node) verifyPlan() error {
	f := n.Plan.Format
	inputs, outputs, ok := n.Formats(f)
	if !ok || f.In == "" || f.Out == "" || !f.In.Valid() || !f.Out.Valid() {
		return fmt.Errorf("it cannot work in format %q", f)
	}
	w := n.Plan.WeightFormat
	if w != "" && !w.IsWeight() {
		return fmt.Errorf("%q is not a format of weights, such as OIHW", w)
	}
	transfers := n.Op.Kind() == RelayoutKind && slices.ContainsFunc(slices.Concat(n.Inputs, n.Outputs), func(v *Value) bool {
		return v.Device == n.Plan.Device
	})
	check := func(values []*Value, want []formats.Format) error {
		for i, v := range values {
			if v.Format != want[i] {
				return fmt.Errorf("value %q is in %s, want %s", v.Name, v.Format, want[i])
			}
			if v.Device != n.Plan.Device && !transfers {
				return fmt.Errorf("value %q is on %s, want %s", v.Name, v.Device, n.Plan.Device)
			}
		}
		return nil
	}
	if err := check(n.Inputs, inputs); err != nil {
		return err
	}
	return check(n.Outputs, outputs)
}

func (g *Graph) verifyFusion() error {
	reads := map[*Value]int{}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if v.Fused {
				reads[v]++
			}
		}
	}
	for _, port := range g.Outputs {
		reads[port.Value]++
	}
	for _, port := range g.Inputs {
		if port.Value.Fused {
			return fmt.Errorf("input %q cannot be fused", port.Name)
		}
	}
	for i, n := range g.Nodes {
		for _, v := range n.Outputs {
			if v.Fused && len(n.Outputs) > 1 {
				return n.Errorf("value %q cannot be fused, since it is one of several outputs", v.Name)
			}
			if v.Fused && (reads[v] != 1 || i+1 == len(g.Nodes) || slices.Index(g.Nodes[i+1].Inputs, v) != 0) {
				return n.Errorf("value %q is fused, so its only use must be as the first input of the next node", v.Name)
			}
		}
	}
	return nil
}
