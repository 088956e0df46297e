package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// splitHeads returns batch x tokens x (heads*size) with an axis for the heads, after the tokens.
func (c *call) splitHeads(x *value, attribute string) *value {
	heads := c.intAttr(attribute, 0)
	wantFixed(x.Shape[2])
	if heads < 1 || x.Shape[2]%heads != 0 {
		bail.Errorf("%s %d does not divide the last axis of %v", attribute, heads, x.Shape)
	}
	return c.reshape(x, x.Shape[0], x.Shape[1], heads, x.Shape[2]/heads)
}

// headsFirst returns input i as batch x heads x tokens x size.
func (c *call) headsFirst(i int, attribute string) *value {
	x := c.input(i)
	wantRank(x, 3, 4)
	if len(x.Shape) == 4 {
		return x
	}
	return c.transpose(c.splitHeads(x, attribute), 0, 2, 1, 3)
}

func attention(c *call) *value {
	q, k, v := c.headsFirst(0, "q_num_heads"), c.headsFirst(1, "kv_num_heads"), c.headsFirst(2, "kv_num_heads")
	c.moreResults = []*value{k, v, nil}
	heads, shared := q.Shape[1], k.Shape[1]
	wantFixed(heads, shared, q.Shape[3], v.Shape[3])
	if shared == 0 || heads%shared != 0 || v.Shape[1] != shared {
		bail.Errorf("%d heads of queries cannot share %d of keys and %d of values", heads, shared, v.Shape[1])
	}
	if q.Shape[0] != k.Shape[0] || q.Shape[3] != k.Shape[3] || !k.Shape[:3].Equal(v.Shape[:3]) {
		bail.Errorf("queries of %v, keys of %v and values of %v do not fit each other", q.Shape, k.Shape, v.Shape)
	}
	if heads > shared {
		k, v = c.repeatEach(k, 1, heads/shared, heads), c.repeatEach(v, 1, heads/shared, heads)
	}
	op := opr.Attention{
		Heads: heads, Depth: q.Shape[3], ValueDepth: v.Shape[3], Causal: c.flag("is_causal"), ZeroMaskedRows: c.has(3),
		Scale: c.floatAttr("scale", float32(1/math.Sqrt(float64(q.Shape[3])))), Softcap: max(c.floatAttr("softcap", 0), 0),
	}
	masks := c.attentionMasks(&op, q.DType, formats.Shape{q.Shape[0], heads, q.Shape[2], k.Shape[2]})
	var y *value // batch x queries x heads x size
	if c.wants(3) || q.DType != formats.Float32 || v.DType != formats.Float32 || min(q.Shape.Size(), v.Shape.Size()) == 0 {
		y = c.transpose(c.apply(opr.MatMul{}, c.cast(c.attentionWeights(op, q, k, masks), v.DType), v), 0, 2, 1, 3)
		y = c.cast(y, q.DType)
	} else {
		tokens := func(x *value) *value {
			return c.reshape(c.transpose(x, 0, 2, 1, 3), x.Shape[0], x.Shape[2], heads*x.Shape[3])
		}
		y = c.reshape(c.apply(op, append([]*value{tokens(q), tokens(k), tokens(v)}, masks...)...), q.Shape[0], q.Shape[2], heads, op.ValueDepth)
	}
	if len(c.encoded(0).Shape) == 3 {
		return c.reshape(y, y.Shape[0], y.Shape[1], heads*op.ValueDepth)
	}
	return c.transpose(y, 0, 2, 1, 3)
}

// attentionWeights spells op out as far as its softmax, and gives the call the stage that it asks for.
func (c *call) attentionWeights(op opr.Attention, q, k *value, masks []*value) *value {
	scale, limit := float64(op.Scale), float64(op.Softcap)
	if _, ok := c.attribute("scale"); !ok {
		scale = 1 / math.Sqrt(float64(op.Depth)) // which op holds rounded
	}
	scores := c.withNumber(opr.Mul, c.apply(opr.MatMul{}, q, c.transpose(k, 0, 1, 3, 2)), scale)
	capped, never := scores, c.scalar(q.DType, math.Inf(-1))
	if op.Softcap > 0 {
		capped = c.withNumber(opr.Mul, c.unary(opr.Tanh, c.withNumber(opr.Div, scores, limit)), limit)
	}
	masked := capped
	for i, mask := range masks {
		masked = c.binary(op.MaskMode(i), masked, mask)
	}
	if op.Causal {
		masked = c.apply(opr.Where{}, c.aboveDiagonal(q.Shape[2], k.Shape[2], c.scalar(formats.Int64, 0)), never, masked)
	}
	weights := c.softmax(opr.Softmax{Axis: 3}, masked)
	if op.ZeroMaskedRows {
		weights = c.apply(opr.Where{}, c.maskedRows(masked), c.scalar(q.DType, 0), weights)
	}
	stages, mode := []*value{scores, capped, masked, weights}, c.intAttr("qk_matmul_output_mode", 0)
	if mode < 0 || mode >= len(stages) {
		bail.Unsupportedf("qk_matmul_output_mode %d is not supported", mode)
	}
	c.moreResults[2] = stages[mode]
	return weights
}

// maskedRows says where x is -Inf all along its last axis.
func (b *builder) maskedRows(x *value) *value {
	return b.apply(opr.Compare{Mode: opr.Equal}, b.reduce(opr.ReduceMax, x, []int{len(x.Shape) - 1}), b.scalar(x.DType, math.Inf(-1)))
}

// attentionMasks returns op's masks, and notes in op how they apply. The keys past the end of a short mask are left out.
func (c *call) attentionMasks(op *opr.Attention, d formats.DType, scores formats.Shape) []*value {
	mask := c.optional(3)
	if mask == nil {
		return nil
	}
	wantRank(mask, 1, 4)
	zero, never := c.scalar(d, 0), c.scalar(d, math.Inf(-1))
	op.Replacing = [2]bool{mask.DType == formats.Bool, true}
	if mask.DType == formats.Bool {
		mask = c.apply(opr.Where{}, mask, zero, never)
	}
	mask = c.cast(mask, d)
	last, keys := len(mask.Shape)-1, scores[3]
	if mask.Shape[last] != keys && (mask.Shape[last] != 1 || c.model.opset >= 24) && c.isLess(mask.Shape[last], keys) {
		mask = c.apply(opr.Concat{Axis: last}, mask, c.broadcast(never, append(slices.Clone(mask.Shape[:last]), extent.Sub(keys, mask.Shape[last]))))
	}
	for axis, e := range mask.Shape {
		if e != 1 && e != scores[3-last+axis] {
			bail.Errorf("a mask of %v does not fit scores of %v", mask.Shape, scores)
		}
	}
	if op.Replacing[0] || op.Causal {
		return []*value{mask}
	}
	// A row that is all -Inf gives zeros whatever its scores are, but a NaN would outlast the addition.
	return []*value{mask, c.apply(opr.Where{}, c.maskedRows(mask), never, zero)}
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
	wantFixed(size)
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
		positions := c.optional(3)
		if positions != nil {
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
