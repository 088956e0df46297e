package onnx

// The two attention operators of ONNX Runtime's domain, without a cache.

import (
	"cmp"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// projectedAttention has one matrix that projects its input to the queries, the keys and the values.
func projectedAttention(c *call) *value {
	x, weights := c.input(0), c.input(1)
	wantRank(x, 3, 3)
	wantRank(weights, 2, 2)
	sizes := c.intsAttr("qkv_hidden_sizes")
	if len(sizes) == 0 {
		sizes = []int{weights.Shape[1] / 3, weights.Shape[1] / 3, weights.Shape[1] / 3}
	}
	wantLength("qkv_hidden_sizes", sizes, 3)
	var qkv [3]*value
	for i, columns := range c.thirds(weights, 1, [3]int(sizes)) {
		qkv[i] = c.apply(opr.MatMul{}, x, columns)
	}
	qkv = c.addThirds(qkv, c.optional(2))
	y := c.attendPadded(qkv, c.optional(3), c.optional(5))
	if c.wants(1) {
		k, v := c.byHead(qkv[1]), c.byHead(qkv[2])
		c.moreResults = []*value{c.join(0, c.along(k, 1, 5), c.along(v, 1, 5))}
	}
	return y
}

func multiHeadAttention(c *call) *value {
	var qkv [3]*value
	switch {
	case !c.has(1):
		copy(qkv[:], c.unpackHeads(c.input(0), 3))
	case !c.has(2):
		qkv[0] = c.input(0)
		copy(qkv[1:], c.unpackHeads(c.input(1), 2))
	default:
		qkv = [3]*value{c.input(0), c.input(1), c.input(2)}
	}
	unbiased := qkv
	for i, x := range qkv {
		wantRank(x, 3, 3+min(i, 1))
		if len(x.Shape) == 4 { // keys or values by head, as an encoder leaves them, with their bias added
			qkv[i] = c.reshape(c.transpose(x, 0, 2, 1, 3), x.Shape[0], x.Shape[2], times(x.Shape[1], x.Shape[3]))
		}
	}
	for i, biased := range c.addThirds(qkv, c.optional(3)) {
		if len(unbiased[i].Shape) == 3 {
			qkv[i] = biased
		}
	}
	c.moreResults = []*value{c.byHead(qkv[1]), c.byHead(qkv[2])}
	return c.attendPadded(qkv, c.optional(4), c.optional(5))
}

// unpackHeads returns the parts of batch x tokens x heads x parts x size, each as batch x tokens x channels.
func (b *builder) unpackHeads(x *value, parts int) []*value {
	if len(x.Shape) != 5 || x.Shape[3] != parts {
		bail.Errorf("%q is %v, want batch x tokens x heads x %d x size", x.Name, x.Shape, parts)
	}
	return lists.Of(parts, func(i int) *value {
		return b.reshape(b.part(x, 3, i, 1), x.Shape[0], x.Shape[1], times(x.Shape[2], x.Shape[4]))
	})
}

func (c *call) byHead(x *value) *value { return c.transpose(c.splitHeads(x, "num_heads"), 0, 2, 1, 3) }

// thirds splits an axis of x into the parts for the queries, the keys and the values.
func (b *builder) thirds(x *value, axis int, sizes [3]int) [3]*value {
	if min(sizes[0], sizes[1], sizes[2]) < 1 || int64(sizes[0])+int64(sizes[1])+int64(sizes[2]) != int64(x.Shape[axis]) {
		bail.Errorf("%q is %v, which is not for queries, keys and values of %v channels", x.Name, x.Shape, sizes)
	}
	return [3]*value{b.part(x, axis, 0, sizes[0]), b.part(x, axis, sizes[0], sizes[1]), b.part(x, axis, sizes[0]+sizes[1], sizes[2])}
}

// addThirds adds to each its part of a bias, if there is one.
func (b *builder) addThirds(qkv [3]*value, bias *value) [3]*value {
	if bias == nil {
		return qkv
	}
	wantRank(bias, 1, 1)
	for i, part := range b.thirds(bias, 0, [3]int{qkv[0].Shape[2], qkv[1].Shape[2], qkv[2].Shape[2]}) {
		qkv[i] = b.binary(opr.Add, qkv[i], part)
	}
	return qkv
}

// attendPadded takes queries, keys and values as batch x tokens x channels. The padding and the bias of the scores may be nil.
func (c *call) attendPadded(qkv [3]*value, padding, bias *value) *value {
	q, k, v := c.splitHeads(qkv[0], "num_heads").Shape, c.splitHeads(qkv[1], "num_heads").Shape, c.splitHeads(qkv[2], "num_heads").Shape
	if q[3] != k[3] {
		bail.Errorf("queries of %v do not fit keys of %v", qkv[0].Shape, qkv[1].Shape)
	}
	op := opr.Attention{
		Heads: q[2], Depth: q[3], ValueDepth: v[3], Scale: cmp.Or(c.floatAttr("scale", 0), float32(1/math.Sqrt(float64(q[3])))),
		Causal: c.flag("unidirectional") && c.isLess(1, q[1]), // a lone query is the latest token
	}
	if op.Causal && q[1] != k[1] {
		bail.Errorf("unidirectional attention is not defined for %d queries and %d keys", q[1], k[1])
	}
	var masks []*value
	if bias != nil {
		masks = append(masks, bias)
	}
	if padding != nil {
		filter := c.scalar(formats.Float32, c.numberAttr("mask_filter_value", -10000))
		masks = append(masks, c.apply(opr.Where{}, c.attended(padding, q[0], q[1], k[1]), c.scalar(formats.Float32, 0), filter))
	}
	if op.Causal && len(masks) == opr.MaxAttentionMasks {
		masks = []*value{c.binary(opr.Add, bias, masks[1])}
	}
	return c.apply(op, append(qkv[:], masks...)...)
}

// attended returns bools that broadcast to the scores, and are true for the keys that are not padding.
func (b *builder) attended(padding *value, batch, queries, keys int) *value {
	wantRank(padding, 1, 4)
	shape := padding.Shape
	if len(shape) > 1 { // 1 for each key that counts, or for each query and key, or a square that is large enough for any
		if len(shape) == 4 {
			padding = b.part(b.part(padding, 2, 0, queries), 3, 0, keys)
		} else {
			padding = b.reshape(padding, shape[0], 1, shape[1:len(shape)-1].Size(), shape[len(shape)-1])
		}
		return b.apply(opr.Compare{Mode: opr.Greater}, padding, b.scalar(padding.DType, 0))
	}
	// Where each item's keys end, and then either where they start, or offsets that only some kernels need.
	wantFixed(batch)
	if shape[0] != batch && shape[0] != 2*batch && shape[0] != 3*batch+2 {
		bail.Errorf("a mask of %v does not fit a batch of %d", shape, batch)
	}
	before := func(first int) *value {
		return b.apply(opr.Compare{Mode: opr.Less}, b.cast(b.counting(keys, 3, 4), padding.DType), b.along(b.part(padding, 0, first, batch), 0, 4))
	}
	if shape[0] != 2*batch {
		return before(0)
	}
	return b.apply(opr.Where{}, before(batch), b.scalar(formats.Bool, 0), before(0))
}
