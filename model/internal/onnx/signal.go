package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// positive returns input i, which is one integer.
func (c *call) positive(i int, name string) int {
	n := c.integer(c.input(i))
	if n < 1 || n > math.MaxInt32 {
		bail.Errorf("%s is %d, want 1 to %d", name, n, math.MaxInt32)
	}
	return int(n)
}

func wantSignal(x *value) {
	wantRank(x, 2, formats.MaxRank)
	parts := x.Shape[len(x.Shape)-1]
	if !x.DType.IsFloat() || parts != 1 && parts != 2 {
		bail.Errorf("%q is %v, want floats whose last axis is 1 for a real signal or 2 for a complex one", x.Name, x.Type)
	}
}

// spectrum returns the forward transform of that length, of a signal of so many parts.
func spectrum(length, parts int, oneSided bool) fourier {
	if !oneSided {
		return fourier{length: length, bins: length, parts: 2}
	}
	if parts != 1 {
		bail.Errorf("the spectrum of a complex signal cannot be onesided")
	}
	return fourier{length: length, bins: length/2 + 1, parts: 2}
}

func dft(c *call) *value {
	x := c.input(0)
	wantSignal(x)
	last, axis := len(x.Shape)-1, c.intAttr("axis", 1)
	if c.has(2) {
		axis = clamped(c.integer(c.input(2)))
	} else if c.model.opset >= 20 {
		axis = -2
	}
	axis = axisOf(axis, len(x.Shape))
	if axis == last {
		bail.Errorf("axis %d holds the real and imaginary parts", axis)
	}
	length, parts, toReal := x.Shape[axis], x.Shape[last], c.flag("inverse") && c.flag("onesided")
	switch {
	case c.has(1):
		length = c.positive(1, "dft_length")
	case toReal:
		length = times(2, length-1)
	}
	if length < 1 {
		bail.Errorf("axis %d of %v is too short to transform", axis, x.Shape)
	}
	f, samples := spectrum(length, parts, c.flag("onesided") && !toReal), min(x.Shape[axis], length)
	if toReal {
		f.parts, samples = 1, min(samples, length/2+1)
	}
	others := without(x.Shape, []int{axis, last})
	x = c.transpose(c.part(x, axis, 0, samples), slices.Concat(span(0, axis), span(axis+1, last), []int{last, axis})...)
	x = c.reshape(x, others.Size(), parts, samples)
	f.inverse = c.flag("inverse")
	if f.inverse {
		x = c.binary(opr.Mul, x, c.table(x.DType, formats.Shape{samples}, func(k int) float64 {
			if toReal && k > 0 && 2*k < length { // it stands for its mirror image too
				return 2 / float64(length)
			}
			return 1 / float64(length)
		}))
	}
	y := c.reshape(c.transform(f, x), append(others, f.parts, f.bins)...)
	return c.transpose(y, slices.Concat(span(0, axis), []int{last}, span(axis, last))...)
}

func stft(c *call) *value {
	x, window := c.input(0), c.optional(2)
	if len(x.Shape) == 2 { // as PyTorch exports a real signal
		x = c.along(x, 0, 3)
	}
	wantRank(x, 3, 3)
	wantSignal(x)
	batch, samples, parts := x.Shape[0], x.Shape[1], x.Shape[2]
	length := samples
	if c.has(3) {
		length = c.positive(3, "frame_length")
	} else if window != nil {
		length = window.Shape.Size()
	}
	wantFixed(length, parts)
	if length < 1 || c.isLess(samples, length) {
		bail.Errorf("a frame of %d samples does not fit a signal of %d", length, samples)
	}
	frames := c.frames(c.transpose(x, 0, 2, 1), length, c.positive(1, "frame_step"))
	if window != nil {
		if !window.Shape.Equal(formats.Shape{length}) {
			bail.Errorf("a window of %v does not fit frames of %d samples", window.Shape, length)
		}
		frames = c.binary(opr.Mul, frames, window)
	}
	count, f := frames.Shape[2], spectrum(length, parts, c.intAttr("onesided", 1) != 0)
	y := c.transform(f, c.reshape(c.transpose(frames, 0, 2, 1, 3), times(batch, count), parts, length))
	return c.transpose(c.reshape(y, batch, count, 2, f.bins), 0, 1, 3, 2)
}

// frames returns batch x parts x samples as batch x parts x frames x length. It gathers whole steps, which are long runs.
func (b *builder) frames(x *value, length, step int) *value {
	batch, parts, count := x.Shape[0], x.Shape[1], extent.Add(extent.FloorDiv(extent.Sub(x.Shape[2], length), step), 1)
	if count == 1 {
		step = length
	}
	each := (length-1)/step + 1
	picks, all := b.binary(opr.Add, b.counting(count, 0, 2), b.counting(each, 1, 2)), extent.Add(count, each-1)
	if extent.IsOpen(count) { // so that it is only cut, whatever its length
		x = b.resized(x, 2, extent.Add(x.Shape[2], step))
	}
	steps := b.reshape(b.resized(x, 2, times(all, step)), batch, parts, all, step)
	return b.part(b.reshape(b.lookUp(steps, 2, picks), batch, parts, count, each*step), 3, 0, length)
}

// generated returns a table of the type that the node asks for.
func (c *call) generated(shape formats.Shape, at func(int) float64) *value {
	c.resultType = dataType(c.intAttr("output_datatype", int(typeFloat)))
	return c.convert(c.table(formats.Float64, shape, at), dataTypeOf(formats.Float64), c.resultType)
}

// cosineWindow translates a window that is a sum of cosines, with a coefficient for each multiple of its frequency.
func cosineWindow(coefficients ...float64) translator {
	return func(c *call) *value {
		size := c.positive(0, "size")
		period := float64(size)
		if c.intAttr("periodic", 1) == 0 {
			period--
		}
		return c.generated(formats.Shape{size}, func(i int) (sum float64) {
			for k, coefficient := range coefficients {
				sum += coefficient * math.Cos(2*math.Pi*float64(k)*float64(i)/period)
			}
			return sum
		})
	}
}

// melWeightMatrix has a triangle for each band. Their corners are evenly spaced in mels, and rounded down to whole bins.
func melWeightMatrix(c *call) *value {
	bands, length, rate := c.positive(0, "num_mel_bins"), c.positive(1, "dft_length"), float64(c.positive(2, "sample_rate"))
	low, high := c.number(c.input(3)), c.number(c.input(4))
	bins := length/2 + 1
	binOf := func(hertz float64) float64 { return math.Floor((float64(length) + 1) * hertz / rate) }
	if !(low >= 0 && low <= high && binOf(high) < float64(bins)+1) {
		bail.Errorf("bands from %v to %v Hz do not fit a sample rate of %v", low, high, rate)
	}
	mel := func(hertz float64) float64 { return 2595 * math.Log10(1+hertz/700) }
	corner := func(i int) float64 {
		return binOf(700 * (math.Pow(10, (mel(low)+float64(i)*(mel(high)-mel(low))/float64(bands+2))/2595) - 1))
	}
	bail.If(c.budget.Afford(16 * int64(bands)))
	corners := lists.Map(span(0, bands+2), corner)
	return c.generated(formats.Shape{bins, bands}, func(i int) float64 {
		bin, left, peak, right := float64(i/bands), corners[i%bands], corners[i%bands+1], corners[i%bands+2]
		switch {
		case bin == peak:
			return 1
		case bin > left && bin < peak:
			return (bin - left) / (peak - left)
		case bin > peak && bin < right:
			return (right - bin) / (right - peak)
		}
		return 0
	})
}
