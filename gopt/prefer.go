package gopt

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/profiles"
)

// forVolumes returns the format that lays a volume out as f does an image, with the depth just outside the height.
func forVolumes(f formats.Format) formats.Format {
	if f.Rank() != 4 {
		return f
	}
	return formats.Format(strings.Replace(string(f), "H", "DH", 1)).For(make(formats.Shape, 5))
}

// preferring returns the plans in which every node that has a kernel to write f does write it, or on volumes its
// counterpart, and whether there is any such node. Nodes that do no work are left to follow their neighbours.
func (s *space) preferring(f formats.Format) (narrow *space, used bool) {
	narrow = s.fork()
	narrow.leftOut = append(narrow.leftOut, fmt.Sprintf("other formats where %s is possible", f))
	volume := forVolumes(f)
	writesF := func(c *choice) bool {
		out, ranks := c.plan.Format.Out, ranksOf(c.variant.Outputs)
		preferred := out == f && ranks.has(f) || out == volume && f.Rank() == 4 && ranks.has(formats.NDHWC)
		return preferred && !profiles.IsFallback(c.variant.Op, c.plan.Kernel) && !doesNoWork(c.variant.Op)
	}
	comesInF := make([]bool, len(s.tensors))
	for i := range narrow.units {
		u := &narrow.units[i]
		if u.node == nil {
			continue
		}
		if !region.IsBorder(u.node) && slices.ContainsFunc(u.choices, writesF) && (s.keep(u, writesF) || s.keep(u, whereAble(u, writesF))) {
			used = true
			s.keep(u, func(c *choice) bool {
				first := u.firstInput(c)
				return !writesF(c) || !c.plan.Format.IsHybrid() || first >= 0 && !comesInF[first]
			})
		}
		last := u.lastVariants()
		for j, t := range u.outputs {
			comesInF[t] = isConstant(u.node) || !slices.ContainsFunc(last, func(v *fusion.Variant) bool {
				return !slices.ContainsFunc(u.choices, func(c *choice) bool {
					out := s.labels.list[c.Outputs[j]].format
					return c.variant == v && (out == f || out == volume)
				})
			})
		}
	}
	return narrow, used
}

// lastVariants returns those that have a choice, and make the unit's result.
func (u *unit) lastVariants() (last []*fusion.Variant) {
	for _, c := range u.choices {
		if u.group == nil || c.variant.Outputs[0] == u.node.Outputs[0] {
			last = including(last, c.variant)
		}
	}
	return last
}

// whereAble returns a test that also passes every choice of a variant that has none to pass the given one.
func whereAble(u *unit, test func(*choice) bool) func(*choice) bool {
	able := map[*fusion.Variant]bool{}
	for _, c := range u.choices {
		able[c.variant] = able[c.variant] || test(c)
	}
	return func(c *choice) bool { return !able[c.variant] || test(c) }
}

// firstInput returns the tensor that a choice reads first, or -1 if it reads none or a private value.
func (u *unit) firstInput(c *choice) int {
	slots := c.variant.Slots
	switch {
	case len(u.inputs) == 0 || len(slots) > 0 && slots[0] == fusion.Private:
		return -1
	case len(slots) > 0:
		return u.inputs[bits.TrailingZeros8(uint8(slots[0]))]
	default:
		return u.inputs[0]
	}
}
