package gopt

import (
	"encoding/binary"
	"slices"

	"github.com/layoutopt/layoutopt/gopt/internal/fold"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Networks repeat their layers, and each folding is a few more. The built-in costs give a signature
// to sites that they cannot tell apart, so a variant that is like an earlier one takes its choices.

// repeatKey returns what is equal for variants that have the same choices on the site's device,
// or "" if that cannot be told. The site must be row-major.
func (s *surveyor) repeatKey(v *fold.Variant, site *profiles.Site, everyFormat bool) string {
	catalogue, builtIn := s.Costs.(*profiles.Catalogue)
	switch v.Op.(type) {
	case opr.ConvBias, opr.Convolution, opr.Depthwise, opr.Elemwise, opr.ElemwiseMultiType, opr.Pooling:
	default:
		return "" // what a view costs depends on more than its signature
	}
	if !builtIn {
		return ""
	}
	site.Format = rowMajor
	signature := catalogue.Signature(*site)
	if signature == "" {
		return ""
	}
	key := append(append(s.key[:0], signature...), v.Op.Kind()...)
	takesSums, givesSums := s.maySum(v)
	flags := append(make([]bool, 0, 24), takesSums, givesSums, everyFormat, s.mayFuseOutput(v), site.DenseOut, site.OwnOut, s.mayRound(v))
	for _, values := range [][]*graph.Value{v.Inputs, v.Outputs} {
		for _, value := range values {
			key = append(key, byte(value.DType), byte(len(value.Shape)))
			for _, extent := range value.Shape {
				key = binary.AppendUvarint(key, uint64(extent))
			}
			flags = append(flags, isConstant(value.Producer), value.IsQuantized(), value.ZeroPoint == 0)
		}
	}
	for _, set := range flags {
		key = append(key, 0)
		if set {
			key[len(key)-1] = 1
		}
	}
	for _, l := range s.facts[v.Inputs[0]].fused {
		key = binary.AppendUvarint(key, uint64(s.labels.number(l)))
	}
	s.key = key
	return string(key)
}

// repeat adds to u the choices of an earlier variant, as v's.
func (s *surveyor) repeat(u *unit, v *fold.Variant, earlier []*choice) {
	own := make([]choice, len(earlier))
	u.choices = slices.Grow(u.choices, len(own))
	for i, c := range earlier {
		own[i] = *c
		own[i].variant = v
		s.add(u, &own[i])
	}
}
