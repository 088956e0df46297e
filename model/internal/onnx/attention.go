package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// splitHeads returns batch x tokens x (heads*size) with an axis for the heads, after the tokens.
func (c *call) splitHeads(x *value, attribute string) *value {
	heads := c.intAttr(attribute, 0)
	if heads < 1 || x.Shape[2]%heads != 0 {
		bail.Errorf("%s %d does not divide the last axis of %v", attribute, heads, x.Shape)
	}
	return c.reshape(x, x.Shape[0], x.Shape[1], heads, x.Shape[2]/heads)
}

// headsFirst returns input i as batch x heads x tokens x size.
func (c *call) headsFirst(i int, attribute string) *value {
	x := c.input(i)
	if wantRank(x, 3, 4); len(x.Shape) == 4 {
		return x
	}
	return c.transpose(c.splitHeads(x, attribute), 0, 2, 1, 3)
}

// attention is spelled out as exporters do, so that the optimizer sees one form of it:
// softmax(scale * Q K' + mask) V.
func attention(c *call) *value {
	q, k, v := c.headsFirst(0, "q_num_heads"), c.headsFirst(1, "kv_num_heads"), c.headsFirst(2, "kv_num_heads")
	c.moreResults = []*value{k, v, nil}
	heads, shared := q.Shape[1], k.Shape[1]
	if shared == 0 || heads%shared != 0 || v.Shape[1] != shared {
		bail.Errorf("%d heads of queries cannot share %d of keys and %d of values", heads, shared, v.Shape[1])
	}
	if heads > shared && shared > 1 {
		k, v = c.repeatEach(k, 1, heads/shared, heads), c.repeatEach(v, 1, heads/shared, heads)
	}
	scale := c.floatAttr("scale", float32(1/math.Sqrt(float64(q.Shape[3]))))
	scores := c.withNumber(opr.Mul, c.apply(opr.MatMul{}, q, c.transpose(k, 0, 1, 3, 2)), scale)
	capped := scores
	if limit := c.floatAttr("softcap", 0); limit > 0 {
		capped = c.withNumber(opr.Mul, c.unary(opr.Tanh, c.withNumber(opr.Div, scores, limit)), limit)
	}
	masked := capped
	if mask := c.attentionMask(q.Shape[2], k.Shape[2]); mask != nil {
		if masked = c.binary(opr.Add, capped, mask); !masked.Shape.Equal(scores.Shape) {
			bail.Errorf("a mask of %v does not fit scores of %v", mask.Shape, scores.Shape)
		}
	}
	weights := c.apply(opr.Softmax{Axis: 3}, masked)
	stages, mode := []*value{scores, capped, masked, weights}, c.intAttr("qk_matmul_output_mode", 0)
	if mode < 0 || mode >= len(stages) {
		bail.Errorf("qk_matmul_output_mode %d is not supported", mode)
	}
	c.moreResults[2] = stages[mode]
	y := c.apply(opr.MatMul{}, weights, v)
	if len(c.encoded(0).Shape) == 3 {
		y = c.reshape(c.transpose(y, 0, 2, 1, 3), y.Shape[0], y.Shape[2], y.Shape[1]*y.Shape[3])
	}
	return y
}

// attentionMask returns what is added to the scores, or nil. The keys past the end of a short mask are left out.
func (c *call) attentionMask(queries, keys int) *value {
	zero, never := c.scalar(formats.Float32, 0), c.scalar(formats.Float32, math.Inf(-1))
	mask := c.optional(3)
	if mask != nil {
		wantRank(mask, 1, 4)
		if mask.DType == formats.Bool {
			mask = c.apply(opr.Where{}, mask, zero, never)
		}
		mask = c.cast(mask, formats.Float32)
		if last := len(mask.Shape) - 1; mask.Shape[last] < keys && (mask.Shape[last] != 1 || c.model.opset >= 24) {
			p := opr.Pad{Before: make([]int, last+1), After: make([]int, last+1), Border: opr.BorderConstant, BorderValue: float32(math.Inf(-1))}
			p.After[last] = keys - mask.Shape[last]
			mask = c.apply(p, mask)
		}
	}
	if !c.flag("is_causal") {
		return mask
	}
	causal := c.apply(opr.Where{}, c.aboveDiagonal(queries, keys, c.scalar(formats.Int64, 0)), never, zero)
	if mask == nil {
		return causal
	}
	return c.binary(opr.Add, mask, causal)
}

// rotaryEmbedding gives x*cos + swapped(x)*sin, where the swap exchanges the two elements of each pair,
// and the sines of the first elements are negated.
func rotaryEmbedding(c *call) *value {
	x := c.input(0)
	wantRank(x, 3, 4)
	shape, tokenAxis := x.Shape, 2
	if len(shape) == 3 {
		x, tokenAxis = c.splitHeads(x, "num_heads"), 1
	}
	size := x.Shape[3]
	rotated := cmp.Or(c.intAttr("rotary_embedding_dim", 0), size)
	if rotated < 0 || rotated > size || rotated%2 != 0 {
		bail.Errorf("it cannot rotate %d of the %d elements of a head in pairs", rotated, size)
	}
	bail.If(c.budget.Afford(20 * int64(rotated)))
	pairs, partners, signs := make([]int, rotated), make([]int, rotated), slices.Repeat([]float32{-1}, rotated)
	for i := range rotated {
		pairs[i], partners[i] = i%(rotated/2), (i+rotated/2)%rotated
		if c.flag("interleaved") {
			pairs[i], partners[i] = i/2, i^1
		}
		if partners[i] < i {
			signs[i] = 1
		}
	}
	table := func(i int) *value {
		cache := c.input(i)
		if positions := c.optional(3); positions != nil {
			wantRank(cache, 2, 2)
			cache = c.lookUp(cache, 0, positions)
		}
		wantRank(cache, 3, 3)
		along := formats.Shape{cache.Shape[0], 1, 1, rotated}
		along[tokenAxis] = cache.Shape[1]
		return c.reshape(c.pick(cache, 2, pairs), along...)
	}
	sines := c.binary(opr.Mul, table(2), c.literal(graph.TensorOf(signs, rotated)))
	y := c.binary(opr.Add, c.binary(opr.Mul, c.part(x, 3, 0, rotated), table(1)), c.binary(opr.Mul, c.pick(x, 3, partners), sines))
	if rotated < size {
		y = c.apply(opr.Concat{Axis: 3}, y, c.part(x, 3, rotated, size-rotated))
	}
	return c.reshape(y, shape...)
}
