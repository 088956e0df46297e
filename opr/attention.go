package opr

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Attention is scaled dot-product attention with several heads: softmax(Scale * Q K' + masks) V.
//
// Its first three inputs hold the queries, the keys and the values as batch x tokens x channels,
// and may be one tensor. Up to two more are masks, which broadcast to batch x heads x queries x keys,
// and apply in order. Causal counts as the last of the two.
// All are float32. The result is batch x queries x (Heads * ValueDepth).
type Attention struct {
	// Depth is the channels of one head's queries and keys, and ValueDepth of its values.
	Heads, Depth, ValueDepth int
	// Offsets holds the first channel of the first head in each of the three inputs, and HeadStrides
	// the channels from one head to the next. A stride of 0 stands for the depth.
	Offsets, HeadStrides [3]int
	Scale                float32
	// Softcap, if not 0, takes each score s to Softcap * tanh(s / Softcap), ahead of the masks.
	Softcap float32
	// Replacing says which masks apply as the mode Mask does, so that even a NaN is discarded. The others are added.
	Replacing [MaxAttentionMasks]bool
	// Causal replaces with -Inf the score of each key that comes after its query.
	Causal bool
	// ZeroMaskedRows gives weights of zero, rather than NaN, to a query whose scores are all -Inf.
	ZeroMaskedRows bool
	// ZeroEmptyRows gives zeros for a query whose softmax is NaN for any cause, as PyTorch's exports do.
	ZeroEmptyRows bool
}

// MaxAttentionMasks is the most masks that an Attention takes.
const MaxAttentionMasks = 2

func init() { list(Attention{Heads: 1, Scale: 1}) }

// Kind implements graph.Op.
func (Attention) Kind() string { return "Attention" }

// Head returns the first channel of a head in one of the first three inputs, and how many it has.
func (a Attention) Head(input, head int) (first, depth int) {
	depth = [3]int{a.Depth, a.Depth, a.ValueDepth}[input]
	return a.Offsets[input] + head*cmp.Or(a.HeadStrides[input], depth), depth
}

// MaskMode returns how a mask applies to the scores.
func (a Attention) MaskMode(mask int) Mode {
	if a.Replacing[mask] {
		return Mask
	}
	return Add
}

// Infer implements graph.Op.
func (a Attention) Infer(in []graph.Type) ([]graph.Type, error) {
	masks := MaxAttentionMasks
	if a.Causal {
		masks--
	}
	if len(in) < 3 || len(in) > 3+masks {
		return nil, fmt.Errorf("it has %d inputs, want queries, keys, values and up to %d masks", len(in), masks)
	}
	if err := cmp.Or(
		wantAtLeast("heads", 1, a.Heads), wantAtLeast("depth", 1, a.Depth, a.ValueDepth),
		wantAtLeast("offset", 0, a.Offsets[:]...), wantAtLeast("head stride", 0, a.HeadStrides[:]...),
	); err != nil {
		return nil, err
	}
	for i, t := range in[:3] {
		first, depth := a.Head(i, a.Heads-1)
		if t.DType != formats.Float32 || len(t.Shape) != 3 || t.Shape[0] != in[0].Shape[0] || t.Shape[2] < first+depth {
			return nil, fmt.Errorf("input %d is %v, want float32 batch x tokens x at least %d channels", i, t, first+depth)
		}
	}
	scores := formats.Shape{in[0].Shape[0], a.Heads, in[0].Shape[1], in[1].Shape[1]}
	keys, values := in[1].Shape[1], in[2].Shape[1]
	if keys != values || keys == 0 {
		return nil, fmt.Errorf("it has %d keys and %d values, want as many, and at least one", keys, values)
	}
	for _, t := range in[3:] {
		if whole, err := broadcast(t.Shape, scores); err != nil || t.DType != formats.Float32 || !whole.Equal(scores) {
			return nil, fmt.Errorf("a mask is %v, want float32 that broadcasts to %v", t, scores)
		}
	}
	return one(in[0].Encoding, formats.Shape{scores[0], scores[2], a.Heads * a.ValueDepth})
}

// Work implements graph.WorkCounter.
func (a Attention) Work(in, _ []graph.Type) float64 {
	scores := float64(in[0].Shape[:2].Size()) * float64(a.Heads) * float64(in[1].Shape[1])
	return scores * float64(2*(a.Depth+a.ValueDepth)+5)
}

// Eval implements graph.Evaluator.
func (a Attention) Eval(in, out []*graph.Tensor) error {
	data := [3][]float64{reals(in[0]), reals(in[1]), reals(in[2])}
	vector := func(input, image, head, token int) []float64 {
		first, depth := a.Head(input, head)
		return data[input][(image*in[input].Shape[1]+token)*in[input].Shape[2]+first:][:depth]
	}
	shape := formats.Shape{in[0].Shape[0], a.Heads, in[0].Shape[1], in[1].Shape[1]}
	masks := lists.Map(in[3:], func(mask *graph.Tensor) []float64 { return stretched(reals(mask), mask.Shape, shape) })
	results, weights := raw.Make[float64](out[0].Shape.Size()), make([]float64, shape[3])
	for row, at := range shape[:3].Indices() {
		image, head, query := at[0], at[1], at[2]
		for key := range weights {
			score, k := 0.0, vector(1, image, head, key)
			for i, q := range vector(0, image, head, query) {
				score += q * k[i]
			}
			weights[key] = float64(float32(score) * a.Scale)
			if a.Softcap != 0 {
				weights[key] = float64(a.Softcap) * math.Tanh(weights[key]/float64(a.Softcap))
			}
		}
		for i, mask := range masks {
			apply := functions[a.MaskMode(i)].binary
			for key, score := range weights { // in float32, where a large mask swallows the score
				weights[key] = float64(float32(apply(score, mask[row*len(weights)+key])))
			}
		}
		for key := query + 1; a.Causal && key < len(weights); key++ {
			weights[key] = math.Inf(-1)
		}
		greatest, total := slices.Max(weights), 0.0
		if a.ZeroMaskedRows && math.IsInf(greatest, -1) {
			greatest, total = 0, 1
		}
		for key, score := range weights {
			weights[key] = math.Exp(score - greatest)
			total += weights[key]
		}
		if a.ZeroEmptyRows && math.IsNaN(total) {
			continue
		}
		result := results[((image*shape[2]+query)*a.Heads+head)*a.ValueDepth:]
		for key, weight := range weights {
			for i, v := range vector(2, image, head, key) {
				result[i] += weight / total * v
			}
		}
	}
	setReals(out[0], results)
	return nil
}
