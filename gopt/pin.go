package gopt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/fusion"
)

// Pin fixes the format of one node, its device, or both. The solver still chooses whether it is fused.
// Fused into a convolution, a post-op is held to what that writes, and a Pad to what it reads.
// The pin of a node that is simplified away goes to the one that does its work.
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
	onCPU := func(name string) bool { return s.onCPU[name] }
	return onCPU(v.Name) || slices.ContainsFunc(v.Others, onCPU) || slices.ContainsFunc(v.Origins, onCPU)
}

// pinsToCPU returns the nodes that are pinned there, by their names in the given graph.
func (j *job) pinsToCPU() map[string]bool {
	nodes := map[string]bool{}
	for name, pin := range j.Constraints.Pins {
		if pin.Device == graph.CPU {
			nodes[aliasIn(j.given, name).Node] = true
		}
	}
	return nodes
}

// pinning returns the plans that honour the pins.
func (s *space) pinning(pins map[string]Pin) (*space, error) {
	if len(pins) == 0 {
		return s, nil
	}
	narrow, units := s.fork(), s.unitsByPart()
	narrow.leftOut = append(narrow.leftOut, "other choices for "+words.Plural(len(pins), "pinned node"))
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		part, err := s.find(name, units)
		if err != nil {
			return nil, fmt.Errorf("pin of %q: %w", name, err)
		}
		if part.Fate == graph.Folded {
			return nil, fmt.Errorf("pin of %q: it is folded into a constant, which has no choices: %q reads it", name, part.Node)
		}
		err = narrow.pin(&narrow.units[units[part.Node]], part.Node, pins[name])
		if err != nil && part.Fate == graph.Merged {
			err = fmt.Errorf("its work is done by %q: %w", part.Node, err)
		}
		if err != nil {
			return nil, fmt.Errorf("pin of %q: %w", name, err)
		}
	}
	return narrow, nil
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
