package gopt

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Networks repeat their layers, and each way to fuse them is a few more. A [profiles.Signer] gives one
// signature to sites that it cannot tell apart, so a variant that is like an earlier one takes its choices.

// A pricedOp is the operator of an earlier variant, and the choices that it had.
type pricedOp struct {
	op      graph.Op
	choices []*choice
}

// isSigned reports whether an operator's signature covers all that its choices depend on. What a view
// costs depends on more, and so does a task that merges axes.
func isSigned(op graph.Op) bool {
	switch op.(type) {
	case opr.ConvBias, opr.Convolution, opr.Depthwise, opr.Elemwise, opr.ElemwiseMultiType, opr.Pooling:
		return true
	default:
		return false
	}
}

// earlierChoices returns the choices of an earlier variant with that key, if they hold for op too.
func (s *pricer) earlierChoices(key string, op graph.Op) ([]*choice, bool) {
	for _, earlier := range s.repeats[key] {
		if isSigned(op) || reflect.DeepEqual(earlier.op, op) {
			return earlier.choices, true
		}
	}
	return nil, false
}

// maxPricedOps bounds the comparisons for one variant.
const maxPricedOps = 4

func (s *pricer) rememberChoices(key string, op graph.Op, choices []*choice) {
	if key != "" && len(s.repeats[key]) < maxPricedOps {
		s.repeats[key] = append(s.repeats[key], pricedOp{op, slices.Clone(choices)})
	}
}

// repeatKey returns what is equal for variants that have the same choices on the site's device, provided
// that their operators are signed or equal. It is "" if that cannot be told. The site must be row-major.
func (s *pricer) repeatKey(v *fusion.Variant, site *profiles.Site, everyFormat bool) string {
	signer, ok := s.Costs.(profiles.Signer)
	if !ok || !signer.Signs(s.Costs) || len(v.Inputs) == 0 || v.IsDynamic() {
		return ""
	}
	key := append(append(s.key[:0], site.Device...), v.Op.Kind()...)
	key = binary.AppendUvarint(key, math.Float64bits(s.frequency))
	switch v.Op.(type) {
	case opr.Attention, opr.MatMul, opr.Reduce, opr.Reshape, opr.Slice, opr.Softmax, opr.Transpose:
		for _, value := range slices.Concat(v.Inputs, v.Outputs) {
			key = binary.AppendUvarint(key, uint64(math.Float32bits(value.Scale))<<32|uint64(uint32(value.ZeroPoint)))
		}
	default:
		if !isSigned(v.Op) {
			return ""
		}
		site.Format = rowMajor
		signature := signer.Signature(*site)
		if signature == "" {
			return ""
		}
		key = append(key, signature...)
	}
	takesSums, givesSums := s.maySum(v)
	flags := append(make([]bool, 0, 24), takesSums, givesSums, everyFormat, s.mayFuseOutput(v), site.DenseOut, site.OwnOut, s.mayRound(v), site.SameInputs, site.Open)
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
func (s *pricer) repeat(u *unit, v *fusion.Variant, earlier []*choice) {
	own := make([]choice, len(earlier))
	u.choices = slices.Grow(u.choices, len(own))
	for i, c := range earlier {
		own[i] = *c
		own[i].variant = v
		s.add(u, &own[i])
	}
}
