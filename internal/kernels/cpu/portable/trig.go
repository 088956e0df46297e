package portable

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Trig prepares a task.Trig.
func Trig(t task.Task) Kernel {
	name, f := t.Op.(task.Trig).Func, t.Op.(task.Trig).Scalar
	switch {
	case t.Out.DType == formats.Float64:
		return byElements(applying(f))
	case name == "sin":
		return widened(func(line []float64) { sine(line, 0, f) })
	case name == "cos":
		return widened(func(line []float64) { sine(line, 0.5, f) })
	}
	return widened(func(line []float64) {
		for i, x := range line {
			line[i] = f(x)
		}
	})
}

// widened returns the kernel that has f change lines of float32 as float64. They are converted in
// loops of their own, since on x86 a conversion waits for its register's last value, and so for the element before.
func widened(f func(line []float64)) Kernel {
	k := byElements(func(n int, out strided, in [3]strided, scratch []byte) error {
		for first := 0; first < n; first += lineLength {
			words := raw.Slice[int64](scratch)[:min(lineLength, n-first)]
			loadFloats[float32](words, strided{in[0].data[4*first*in[0].step:], in[0].step})
			f(wordsAs[float64](words))
			storeRounded[float32](strided{out.data[4*first*out.step:], out.step}, wordsAs[float64](words))
		}
		return nil
	})
	k.Scratch = 8 * lineLength
	return k
}

// sine takes, for float32, the sine of angles that are ahead by so many times pi. math.Sin branches on the
// quadrant, which a signal's angles defeat. This takes off the nearest multiple of pi after Cody and Waite,
// and sums a Taylor series that is good to 1e-11. It leaves vast angles to exact.
func sine(angles []float64, ahead float64, exact func(float64) float64) {
	const (
		piHigh  = 0x1.921fb544p1 // whose product with any of those multiples is exact
		piLow   = math.Pi - piHigh
		rounder = 0x1.8p52
		vast    = 1 << 19
	)
	for i, x := range angles {
		if !(math.Abs(x) < vast) {
			angles[i] = exact(x)
			continue
		}
		rounded := float64(x*(1/math.Pi)+ahead) + rounder
		turns := rounded - rounder - ahead
		r := x - turns*piHigh - turns*piLow
		s := r * r
		ss := s * s
		series := 1 - s*(1.0/6) + ss*(1.0/120-s*(1.0/5040)) +
			ss*ss*(1.0/362880-s*(1.0/39916800)+ss*(1.0/6227020800-s*(1.0/1307674368000)))
		angles[i] = math.Float64frombits(math.Float64bits(r*series) ^ math.Float64bits(rounded)<<63)
	}
}
