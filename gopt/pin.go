package gopt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/fusion"
)

// Pin fixes the format of one node, its device, or both. The solver still chooses whether it is fused.
// Fused into a convolution, a post-op is held to what that writes, and a Pad to what it reads.
type Pin struct {
	// Format is left to the solver if it is zero, and Device if it is empty.
	Format formats.OprFormat
	Device graph.Device
}

// String returns the pin as in NHWC@cuda.
func (p Pin) String() string {
	if p.Device == "" {
		return p.Format.String()
	}
	return p.Format.String() + "@" + string(p.Device)
}

func (s *pricer) pinnedToCPU(v *fusion.Variant) bool {
	onCPU := func(name string) bool { return s.Constraints.Pins[name].Device == graph.CPU }
	return onCPU(v.Name) || slices.ContainsFunc(v.Others, onCPU)
}

// pinning returns the plans that honour the pins.
func (s *space) pinning(pins map[string]Pin) (*space, error) {
	if len(pins) == 0 {
		return s, nil
	}
	narrow, units := s.fork(), s.unitsByPart()
	narrow.leftOut = append(narrow.leftOut, "other choices for "+words.Plural(len(pins), "pinned node"))
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		var err error
		at, found := units[name]
		if found {
			err = narrow.pin(&narrow.units[at], name, pins[name])
		} else {
			err = s.errNoPart(name, slices.Collect(maps.Keys(units)))
		}
		if err != nil {
			return nil, fmt.Errorf("pin of %q: %w", name, err)
		}
	}
	return narrow, nil
}

// unitsByPart returns the unit of each node, and of each part of one.
func (s *space) unitsByPart() map[string]int {
	units := make(map[string]int, len(s.units))
	for i, u := range s.units {
		if u.node != nil {
			units[u.name] = i
		}
		if u.group == nil {
			continue
		}
		for _, v := range u.group.Variants {
			units[v.Name] = i
			for _, part := range v.Others {
				units[part] = i
			}
		}
	}
	return units
}

// hostOf returns the name of the node that has taken on the work of one of the model's, or "".
func (s *space) hostOf(name string) string {
	for _, u := range s.units {
		for _, c := range u.choices {
			if c.variant != nil && len(c.variant.Others) == 0 && slices.Contains(c.variant.Origins, name) {
				return c.variant.Name
			}
		}
		if u.node != nil && slices.Contains(u.node.Origins, name) {
			return u.name
		}
	}
	return ""
}

func (s *space) errNoPart(name string, known []string) error {
	switch {
	case s.hostOf(name) != "":
		return fmt.Errorf("node %q is simplified away: its work is done by %q", name, s.hostOf(name))
	case slices.ContainsFunc(s.given.Nodes, func(n *graph.Node) bool { return n.Name == name }):
		return fmt.Errorf("node %q is simplified away: no output needs it", name)
	}
	return suggest.Unknown("node", name, slices.Compact(slices.Sorted(slices.Values(known))))
}

func (s *space) pin(u *unit, name string, pin Pin) (err error) {
	if isConstant(u.node) {
		return errors.New("a Constant takes the format and the device of each of its readers")
	}
	if pin.Format != (formats.OprFormat{}) {
		if pin.Format, err = checkOprFormat(pin.Format); err != nil {
			return err
		}
	}
	honours := func(c *choice) bool {
		return (pin.Device == "" || pin.Device == c.plan.Device) && (pin.Format == formats.OprFormat{} || c.worksIn(name, pin.Format))
	}
	if s.keep(u, func(c *choice) bool { return !c.variant.Holds(name) || honours(c) }) {
		return nil
	}
	var possible []string
	for _, c := range u.choices {
		if c.variant.Name == name && !c.plan.Format.IsHybrid() {
			possible = including(possible, Pin{c.plan.Format, c.plan.Device}.String())
		}
	}
	switch {
	case slices.ContainsFunc(u.choices, func(c *choice) bool { return c.variant.Holds(name) && honours(c) }):
		return fmt.Errorf("with %v, no way is left to run the nodes that could be fused with it", pin)
	case len(possible) == 0:
		return fmt.Errorf("it has no choice %v", pin)
	}
	return fmt.Errorf("it has no choice %v: hybrids aside, it has %s", pin, strings.Join(possible, ", "))
}

// worksIn reports whether c has one of its parts work in f.
func (c *choice) worksIn(part string, f formats.OprFormat) bool {
	own, v := c.plan.Format, c.variant
	switch {
	case part == v.Name:
	case v.Precedes(part):
		own.Out = own.In
	default:
		own.In = own.Out
	}
	// Row-major has several names: NCW at rank 3, and any format where no tensor has its rank.
	ranks := ranksOf(v.Inputs) | ranksOf(v.Outputs)
	isRowMajor := func(f formats.OprFormat) bool { return !f.IsHybrid() && ranks.effect(f.In) == formats.NCHW }
	return own == f || isRowMajor(own) && isRowMajor(f) && (f == rowMajor || ranks.has(f.In))
}
