package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// depthwiseFilter is a depthwise convolution's packed weights. Each vector of channels has its
// bias, and then a vector for each kernel row, or group of rows, and column.
//
// Bytes are summed in one of two ways. With a byte dot product, a lane holds one channel's taps
// of up to four rows. Without, they are converted and summed in float32, which is exact below
// 2^24 and needs half the instructions that 16-bit products do.
type depthwiseFilter struct {
	task.Conv
	lanes, group int
	// taps holds the rows and the columns of the task's filter that it has.
	taps [2][]int
	// flip says that the input's top bits are inverted, to suit the dot product.
	flip bool
	// folded is the zero point, as the accumulators see it, that the bias has taken on. Padding then reads as that.
	folded int32
	// lateBias says that the bias is too large to join a float32 sum exactly, and is added as an int32.
	lateBias bool
}

// vectorBytes returns the size of what one vector of channels has.
func (d *depthwiseFilter) vectorBytes() int {
	return d.position(0, task.RoundUp(d.Rows(), d.group), 0)
}

// base returns the offset of the vector that has a channel.
func (d *depthwiseFilter) base(channel int) int { return channel / d.lanes * d.vectorBytes() }

// position returns the offset of the weights for a vector of channels at a tap.
func (d *depthwiseFilter) position(base, ky, kx int) int {
	return base + (1+ky/d.group*d.Window[1].Kernel+kx)*4*d.lanes
}

func (d *depthwiseFilter) weightAt(channel, tap int) int {
	return d.WeightAt(channel, 0, d.taps[0][tap/len(d.taps[1])], d.taps[1][tap%len(d.taps[1])])
}

// integers returns one channel's quantized weights, and its bias with the zero point folded in.
func (d *depthwiseFilter) integers(channel int) (weights []int32, bias int32) {
	bias = int32(d.BiasBits(channel))
	for tap := range d.Taps() {
		weights = append(weights, d.Integer(d.weightAt(channel, tap), d.Zero(channel)))
		bias -= d.folded * weights[tap]
	}
	return weights, bias
}

func (d *depthwiseFilter) pack(dst []byte) {
	words, width := raw.Slice[uint32](dst), d.Window[1].Kernel
	// A channel's taps lie alike, in the source and packed.
	floats := raw.Slice[uint32](d.Weights)
	from := lists.Of(d.Taps(), func(tap int) int { return d.weightAt(0, tap) - d.WeightAt(0, 0, 0, 0) })
	to := lists.Of(d.Taps(), func(tap int) int { return d.position(0, tap/width, tap%width) / 4 })
	for channel := range d.Outputs {
		base := channel/d.lanes*d.vectorBytes() + channel%d.lanes*4
		if d.WeightType == formats.Float32 {
			words[base/4] = d.BiasBits(channel)
			first := d.WeightAt(channel, 0, 0, 0)
			for tap, offset := range to {
				words[base/4+offset] = floats[first+from[tap]]
			}
			continue
		}
		weights, bias := d.integers(channel)
		words[base/4] = uint32(bias)
		if d.group == 1 && !d.lateBias {
			words[base/4] = math.Float32bits(float32(bias))
		}
		for tap, weight := range weights {
			at := d.position(base, tap/width, tap%width)
			if d.group == 1 {
				words[at/4] = math.Float32bits(float32(weight))
			} else {
				dst[at+tap/width%d.group] = byte(weight)
			}
		}
	}
}

// phase returns the filter that has some of a transposed one's taps.
func (d depthwiseFilter) phase(taps [2][]int) *depthwiseFilter {
	d.Window, d.taps = task.Window{{Kernel: len(taps[0]) / d.Planes()}, {Kernel: len(taps[1])}}, taps
	return &d
}

func newDepthwiseFilter(s *stage) *depthwiseFilter {
	d, in := &depthwiseFilter{Conv: s.Op.(task.Conv), lanes: s.Lanes, group: s.KR}, &s.In[0]
	d.taps = allTaps(d.Conv)
	if !s.Integers() {
		return d
	}
	d.flip = s.Flips()
	if d.flip {
		d.folded = in.FlippedZero()
	} else if !d.Window[0].Transposed && !s.IsVolume() {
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
