package codegen

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// rescaling is how a chain ends that has taken in a quantized batch normalization: round, clip,
// scale and shift by channel, and store as a byte. That is a function of a few whole numbers, so
// a shortcut can be proved to give the same bytes by trying them all.
type rescaling struct {
	low, high      float32
	scales, shifts []float32
	// least and most are where the store saturates, before it adds the zero point.
	least, most float64
}

// shortenRescaling takes the shortcuts that change no byte of the output of a stage whose results fit an int32.
func (s *stage) shortenRescaling() {
	r, ok := s.rescaling()
	if !ok {
		return
	}
	s.fusesShift = r.survivesFusing()

	open := *s
	open.Post = slices.Clone(s.Post)
	clip := &open.Post[len(s.Post)-3]
	if r.saturatesBeyond(r.low, -1) {
		clip.Alpha = float32(math.Inf(-1))
	}
	if r.saturatesBeyond(r.high, 1) {
		clip.Beta = float32(math.Inf(1))
	}
	if open.resultsFitInt32() {
		s.Post = open.Post
	}
}

func (s *stage) rescaling() (r rescaling, ok bool) {
	tail := s.Post[max(len(s.Post)-4, 0):]
	if !slices.EqualFunc(tail, []string{"round", "clip", "mul", "add"}, func(step task.PostOp, f string) bool { return step.Func == f }) {
		return r, false
	}
	levels := s.levels()
	r = rescaling{tail[1].Alpha, tail[1].Beta, s.byChannel(tail[2]), s.byChannel(tail[3]), float64(levels.From), float64(levels.To - 1)}
	ofBytes := func(bound float32) bool {
		return math.Abs(float64(bound)) <= math.MaxUint8 && bound == float32(int(bound))
	}
	return r, r.scales != nil && r.shifts != nil && ofBytes(r.low) && ofBytes(r.high) && r.low <= r.high
}

// byChannel returns a step's operand if it is a constant for each channel, and else nil.
func (s *stage) byChannel(step task.PostOp) []float32 {
	v := &s.In[step.Operand]
	if step.Operand == 0 || v.Data == nil || v.Strides[axisC] != 1 || v.Bytes() != 4*s.Out.Shape[axisC] {
		return nil
	}
	return raw.Slice[float32](v.Data[v.Offset:][:v.Bytes()])
}

// stored returns what the store makes of a result.
func (r *rescaling) stored(result float32) float64 {
	return min(max(math.RoundToEven(float64(result)), r.least), r.most)
}

func (r *rescaling) apply(channel int, x float32) float32 {
	return float32(x*r.scales[channel]) + r.shifts[channel]
}

// saturatesBeyond reports whether the store does a clip's work at one bound, whose side is -1 or 1.
func (r *rescaling) saturatesBeyond(bound, side float32) bool {
	for channel, scale := range r.scales {
		at := r.stored(r.apply(channel, bound))
		if side*scale > 0 && at != r.most || side*scale < 0 && at != r.least {
			return false
		}
	}
	return true
}

// survivesFusing reports whether the scale and the shift give the same bytes with one rounding as with two.
func (r *rescaling) survivesFusing() bool {
	for channel, scale := range r.scales {
		for x := r.low; x <= r.high; x++ {
			// The product is exact in float64, and the exact sum lies within an error of this one.
			sum, want := float64(x)*float64(scale)+float64(r.shifts[channel]), r.stored(r.apply(channel, x))
			if err := sum * 0x1p-51; r.stored(float32(sum-err)) != want || r.stored(float32(sum+err)) != want {
				return false
			}
		}
	}
	return true
}
