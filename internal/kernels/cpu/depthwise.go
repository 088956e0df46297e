package cpu

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
	"github.com/layoutopt/layoutopt/internal/raw"
)

// depthwiseFilter is a depthwise convolution's packed weights. Each vector of channels has its
// bias, and then a vector for each kernel row, or group of rows, and column.
//
// Bytes are summed in one of two ways. With a byte dot product, a lane holds one channel's taps
// of up to four rows. Without, they are converted and summed in float32, which is exact below
// 2^24 and needs half the instructions that 16-bit products do.
type depthwiseFilter struct {
	kernels.Conv
	lanes, group int
	// flip says that the input's top bits are inverted, to suit the dot product.
	flip bool
	// folded is the zero point, as the sums see it, that the bias has taken on. Padding then reads as that.
	folded int32
	// lateBias says that the bias is too large to join a float32 sum exactly, and is added as an int32.
	lateBias bool
}

// vectorBytes returns the size of what one vector of channels has.
func (d *depthwiseFilter) vectorBytes() int {
	return d.position(0, kernels.RoundUp(d.Window[0].Kernel, d.group), 0)
}

// position returns the offset of the weights for a vector of channels at a tap.
func (d *depthwiseFilter) position(base, ky, kx int) int {
	return base + (1+ky/d.group*d.Window[1].Kernel+kx)*4*d.lanes
}

// integers returns one channel's quantized weights, and its bias with the zero point folded in.
func (d *depthwiseFilter) integers(channel int) (weights []int32, bias int32) {
	bias = int32(d.BiasBits(channel))
	for tap := range d.Taps() {
		weights = append(weights, d.Integer(d.WeightAt(channel, 0, tap/d.Window[1].Kernel, tap%d.Window[1].Kernel), d.Zero(channel)))
		bias -= d.folded * weights[tap]
	}
	return weights, bias
}

func (d *depthwiseFilter) pack(dst []byte) {
	words, width := raw.Slice[uint32](dst), d.Window[1].Kernel
	for channel := range d.Outputs {
		base := channel/d.lanes*d.vectorBytes() + channel%d.lanes*4
		if d.WeightType == formats.Float32 {
			words[base/4] = d.BiasBits(channel)
			for tap := range d.Taps() {
				words[d.position(base, tap/width, tap%width)/4] = raw.Slice[uint32](d.Weights)[d.WeightAt(channel, 0, tap/width, tap%width)]
			}
			continue
		}
		weights, bias := d.integers(channel)
		if words[base/4] = uint32(bias); d.group == 1 && !d.lateBias {
			words[base/4] = math.Float32bits(float32(bias))
		}
		for tap, weight := range weights {
			if at := d.position(base, tap/width, tap%width); d.group == 1 {
				words[at/4] = math.Float32bits(float32(weight))
			} else {
				dst[at+tap/width%d.group] = byte(weight)
			}
		}
	}
}

func newDepthwiseFilter(s *stage) *depthwiseFilter {
	d, in := &depthwiseFilter{Conv: s.Op.(kernels.Conv), lanes: s.Lanes, group: s.Group}, &s.In[0]
	if !in.DType.IsByte() {
		return d
	}
	d.flip = s.Group == 4 && (in.DType == formats.Int8) != s.ISA.Traits().SignedQuads
	if d.flip {
		d.folded = in.FlippedZero()
	} else if !d.Window[0].Transposed {
		d.folded = in.Zero
	}
	for channel := 0; d.group == 1 && channel < d.Outputs; channel++ {
		weights, bias := d.integers(channel)
		most := math.Abs(float64(bias))
		for _, weight := range weights {
			most += 255 * math.Abs(float64(weight))
		}
		d.lateBias = d.lateBias || most > 1<<24
	}
	return d
}

func newDepthwise(b *Builder, s *stage) func(kernels.Task) {
	d := newDepthwiseFilter(s)
	offset := b.reserve(kernels.CeilDiv(d.Outputs, d.lanes)*d.vectorBytes(), d.pack)
	return func(cut kernels.Task) {
		images(cut, func(t kernels.Task) {
			var f frame
			g := new(slider)
			g.bind(&f, s, &t, t.Op.(kernels.Conv).Window)
			g.arithmetic = &depthwise{g, d, f.pointer(constants, offset+d.base(t.Origin[axisC]))}
			b.call(s, &f, g.generate)
		})
	}
}

func (d *depthwiseFilter) base(channel int) int { return channel / d.lanes * d.vectorBytes() }

// depthwise is the arithmetic of a depthwise convolution. The input passes through the first
// spare register, the weights held follow it, and the last is for a dot product's parts.
type depthwise struct {
	g *slider
	*depthwiseFilter
	weights vasm.Reg
}

func (*depthwise) note(*turn, int, span) {}
func (d *depthwise) readsPadding() bool  { return d.folded != 0 }

func (d *depthwise) follow(t *turn, channel, ky, kx int) {
	t.point(d.weights, d.position(d.base(channel), ky, kx))
}

func (d *depthwise) start(r *routine, t *slide) {
	if d.lateBias {
		r.Zero(t.sums[0])
	} else {
		r.loadVector(t.sums[0], r.mem(d.weights, d.base(t.at[axisC])))
	}
	for _, sum := range t.sums[1:] {
		r.Unary(vasm.Move, sum, t.sums[0])
	}
}

func (d *depthwise) hold(r *routine, t *slide, ky int, taps span) {
	for i, w := range t.spare[1:][:taps.Len()] {
		r.loadVector(w, r.mem(d.weights, d.position(d.base(t.at[axisC]), ky, taps.From+i)))
	}
}

func (d *depthwise) take(r *routine, t *slide, ky, x int, uses []use) {
	in, input, temp := d.g.in, t.spare[0], t.spare[len(t.spare)-1]
	from, present := d.g.source(t, ky, x)
	switch {
	case d.group > 1:
		d.loadColumn(r, t, ky, x)
	case !present:
		r.loadVector(input, r.number(float32(d.folded)))
	case len(uses) == 1 && in.DType == formats.Float32:
		r.MulAdd(uses[0].sum, t.spare[1+uses[0].tap], r.operand(input, in, from))
		return
	default:
		r.load(input, in, from, temp)
		if d.folded == 0 {
			r.center(input, in)
		} else {
			r.Unary(vasm.ToFloat, input, input)
		}
	}
	for _, u := range uses {
		if weight := t.spare[1+u.tap]; d.group > 1 {
			r.Dot(vasm.Quads, u.sum, input, weight, temp)
		} else {
			r.MulAdd(u.sum, input, weight)
		}
	}
}

// loadColumn stacks the bytes under a group of kernel rows in each lane of the first spare register.
func (d *depthwise) loadColumn(r *routine, t *slide, first, x int) {
	in, word, part := d.g.in, t.spare[0], t.spare[len(t.spare)-1]
	constant, empty := uint32(0), true
	if d.flip {
		constant = topBits
	}
	for i := range min(d.group, d.Window[0].Kernel-first) {
		from, present := d.g.source(t, first+i, x)
		if !present {
			constant ^= uint32(byte(in.Zero)) << (8 * i)
			continue
		}
		v := part
		if empty {
			v = word
		}
		r.loadLanes(v, formats.Uint8, r.at(in, from), r.readable(in, from[axisC]))
		if r.Shift(v, v, 8*i); !empty {
			r.Binary(vasm.Or, word, word, part)
		}
		empty = false
	}
	if empty {
		r.loadVector(word, r.Const(constant))
	} else if constant != 0 {
		r.Binary(vasm.Xor, word, word, r.Const(constant))
	}
}

func (d *depthwise) end(r *routine, t *slide) {
	for _, sum := range t.sums {
		if d.lateBias {
			r.Unary(vasm.ToInt, sum, sum)
			r.Binary(vasm.AddInt, sum, sum, r.mem(d.weights, d.base(t.at[axisC])))
		}
		if d.lateBias || d.group > 1 {
			r.Unary(vasm.ToFloat, sum, sum)
		}
	}
}
