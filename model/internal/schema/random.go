package schema

import (
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	// windowStarts is how many different windows of one length a pool has, a cache line apart.
	windowStarts = 1024
	// biasPower is the mean square of a bias, relative to that of the result.
	biasPower = 1.0 / 64
	// levelPower is the mean square of int8 weights that are uniform over -127 to 127.
	levelPower = 127 * 128 / 3.0
	// maxExponent keeps the numbers within float32 and a bias within int32, whatever the scales.
	maxExponent = 56
)

// randomWeights makes up weights for a model that has none. They are the same every time.
//
// Each is a window into a shared pool, so a long model takes no more memory than its largest layer.
// A pool is chosen by its spread, to bring the estimated power of a convolution's input back to
// what its output should have.
type randomWeights struct {
	pools map[poolKey][]byte
	// unfilled lists pools that stay untouched pages until the whole model is known to fit.
	unfilled []pool
	estimates
}

// poolKey stands for uniform numbers whose mean square is 2 to the exponent. Int8 ones have levelPower.
type poolKey struct {
	dtype    formats.DType
	exponent int
}

type pool struct {
	poolKey
	data []byte
}

func newRandomWeights() *randomWeights {
	return &randomWeights{pools: map[poolKey][]byte{}, estimates: estimates{values: map[*graph.Value]estimate{}, sums: map[*graph.Tensor]float64{}}}
}

func nearestPool(d formats.DType, power float64) poolKey {
	if !(power > 0) {
		return poolKey{d, -maxExponent}
	}
	return poolKey{d, int(min(max(math.Round(math.Log2(power)), -maxExponent), maxExponent))}
}

func (k poolKey) power() float64 { return math.Ldexp(1, k.exponent) }

// makeUp gives c a weight of that shape, and a bias if it should have one.
func (w *randomWeights) makeUp(r *reader, c *opr.Conv, shape formats.Shape, style convStyle) {
	bail.If(shape.Validate())
	x, channels, taps := r.inputs[0], shape[0], float64(shape[1:].Size())
	if style == backward {
		channels = shape[1] * c.Groups
		taps = max(float64(shape.Size())/float64(channels)/float64(c.Stride[0])/float64(c.Stride[1])/float64(max(c.Depth.Stride, 1)), 1)
	}
	hash := fnv.New64a()
	hash.Write([]byte(r.node))
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	window := func(key poolKey, shape ...int) *graph.Tensor {
		t := graph.Type{Encoding: graph.Encoding{DType: key.dtype}, Shape: shape, Format: formats.NCHW}
		bail.If(r.budget.Take(int64(t.Bytes())))
		return &graph.Tensor{Type: t, Data: w.window(key, random.IntN(windowStarts)*raw.CacheLine, t.Bytes())}
	}

	target := 1.0
	if c.Output.IsQuantized() {
		target = fullPower(c.Output) / 4
	}
	gain := taps * w.of(x).power
	weights := nearestPool(formats.Float32, target/gain)
	bias := nearestPool(formats.Float32, target*biasPower)
	sum := gain*weights.power() + target*biasPower
	if x.IsQuantized() {
		scale := math.Sqrt(weights.power() / levelPower)
		weights, bias = poolKey{dtype: formats.Int8}, nearestPool(formats.Int32, target*biasPower/square(scale*float64(x.Scale)))
		bail.If(r.budget.Take(4 * int64(channels)))
		scales := lists.Of(channels, func(i int) float32 { return float32(scale * (0.75 + random.Float64()/2)) })
		c.WeightScale = graph.TensorOf(scales, channels)
	}
	c.Weight = window(weights, shape...)
	w.sums[c.Weight] = sum
	if (style == forward || style == depthwise) && r.peek("bias") == nil {
		c.Bias = window(bias, channels)
	}
}

// window returns bytes of a pool. A pool that is too short gives way to one twice as long.
func (w *randomWeights) window(key poolKey, start, size int) []byte {
	if start+size > len(w.pools[key]) {
		w.pools[key] = raw.Aligned(max(size+windowStarts*raw.CacheLine, 2*len(w.pools[key])))
		w.unfilled = append(w.unfilled, pool{key, w.pools[key]})
	}
	return w.pools[key][start : start+size : start+size]
}

// fill puts the numbers in the pools.
func (w *randomWeights) fill() {
	for _, p := range w.unfilled {
		source, bound := rand.NewPCG(uint64(p.exponent), uint64(p.dtype)), math.Sqrt(3*p.power())
		switch p.dtype {
		case formats.Float32:
			fillUniform(raw.Slice[float32](p.data), source, bound)
		case formats.Int32:
			fillUniform(raw.Slice[int32](p.data), source, bound)
		default:
			fillUniform(raw.Slice[int8](p.data), source, 128)
		}
	}
}

// fillUniform draws from strictly between -bound and bound.
func fillUniform[T float32 | int32 | int8](elements []T, source *rand.PCG, bound float64) {
	for i := range elements {
		elements[i] = T(float64(int32(source.Uint64())|1) * (bound / (1 << 31)))
	}
}
