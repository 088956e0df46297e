package catalog

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

const (
	// These bound the code of an unrolled depthwise tile, and the values that it keeps in registers.
	maxUnrolled     = 48
	maxAccumulators = 64
	maxLiveWeights  = 80

	maxImageSide = 2048 // the least that OpenCL promises
)

// Planar reports whether a depthwise kernel runs its vectors along rows rather than channels.
func (k Kernel) Planar(t *task.Task) bool {
	return k.Channels == 1 && Innermost(&t.In[0]) == task.W && Innermost(&t.Out) == task.W
}

func depthwiseFits(k Kernel, t *task.Task, op task.Conv) bool {
	multiplier, y, x := op.Outputs/op.Groups, op.Window[0], op.Window[1]
	switch {
	case op.Groups != op.Inputs || k.Slices != 1:
		return false
	case k.Channels != 3 && !powerOfTwo(k.Channels, AccessBytes) || multiplier > 1 && multiplier%k.Channels != 0:
		return false
	case !unrolls(y, k.Rows) || !unrolls(x, k.Columns) || k.Channels*k.Columns*k.Rows > maxAccumulators:
		return false
	case k.Rows > 1 && k.Variant != Dot && min(k.Rows, y.Kernel)*x.Kernel*k.Channels > maxLiveWeights:
		return false
	case k.Variant == Image:
		return k.API == OpenCL && k.DType.IsFloat() && k.Channels == 4 && fitsImage(t.Out.Padded(), op.Taps())
	case k.Variant == Dot:
		threeByThree := func(s task.Slide) bool { return s.Kernel == 3 && s.Dilation == 1 && s.Stride <= 2 && !s.Transposed }
		return k.DType.IsByte() && k.Channels%4 == 0 && multiplier == 1 && threeByThree(y) && threeByThree(x)
	default:
		return k.Variant == Plain
	}
}

// fitsImage reports whether depthwise weights fit an image: a row for each tap, and four channels to a texel.
func fitsImage(channels, taps int) bool { return max(task.CeilDiv(channels, 4), taps) <= maxImageSide }

// unrolls reports whether every tile of that many outputs meets the same few taps.
func unrolls(s task.Slide, outputs int) bool {
	return outputs >= 1 && outputs <= 16 && outputs%s.Period() == 0 && (outputs == 1 || s.Stride <= 4) &&
		FootprintOf(s, outputs).Count <= maxUnrolled
}

func (d *Device) depthwiseKnobs(t *task.Task, op task.Conv) []Knobs {
	channels := vectorChannels(t)
	for multiplier := op.Outputs / op.Inputs; multiplier > 1 && multiplier%channels != 0; {
		channels /= 2
	}
	few, wide := min(channels, 4), AccessBytes/t.Out.DType.Size()
	if rows, columns := op.Window[0].Period(), op.Window[1].Period(); rows > 1 || columns > 1 {
		return []Knobs{tile(few, columns, rows), tile(few, columns, 2*rows), tile(few, 2*columns, 2*rows), tile(channels, columns, rows)}
	}
	if Innermost(&t.Out) == task.W {
		return []Knobs{
			tile(1, 1, 1), tile(1, 1, 4), tile(1, 1, 7), tile(1, 2, 4), tile(1, 2, 7),
			tile(1, 4, 1), tile(1, 4, 2), tile(1, 4, 4), tile(1, wide, 2), tile(1, wide, 4),
		}
	}
	knobs := []Knobs{
		tile(few, 1, 1), tile(few, 2, 1), tile(few, 4, 1), tile(few, 1, 4), tile(few, 1, 7), tile(few, 2, 2), tile(few, 2, 4),
		tile(channels, 1, 1), tile(channels, 2, 1), tile(min(channels, 8), 1, 4), tile(min(channels, 8), 2, 2),
	}
	if d.Dot && t.In[0].DType.IsByte() {
		for _, dot := range []Knobs{tile(4, 2, 1), tile(4, 2, 4), tile(4, 2, 7), tile(4, 4, 2), tile(4, 4, 4), tile(min(channels, 8), 2, 2), tile(channels, 2, 1)} {
			dot.Variant = Dot
			knobs = append(knobs, dot)
		}
	}
	return knobs
}

func depthwiseCost(k Kernel, t *task.Task, op task.Conv) work {
	x, y, w := &t.In[0], &t.Out, epilogueWork(k, t)
	rows, columns := float64(FootprintOf(op.Window[0], k.Rows).Count), float64(FootprintOf(op.Window[1], k.Columns).Count)
	read, products := channelAccesses(x, k.Channels), tapsPerOutput(op)
	unpack, multiply := arithmetic(k)
	if k.Planar(t) {
		body := float64(k.Columns * op.Window[1].Stride)
		read = (accesses(x, k.Columns, x.Shape[task.W])*body/float64(k.Columns) + max(columns-body, 0)*accessInstructions) / columns
		w.instructions -= float64(k.Rows) * (float64(k.Columns)*accessInstructions - accesses(y, k.Columns, y.Shape[task.W]))
	} else if y.Block > 1 && y.Block*y.DType.Size() < sectorBytes && y.Strides[task.W] == y.Block {
		// Neighbouring threads are a tile apart, so each access touches more sectors.
		read *= math.Sqrt(float64(k.Columns))
	}
	if k.Variant == Dot {
		products, unpack = 3, float64(k.Channels)/2
	}
	w.instructions += rows*columns*(read+unpack) + float64(op.Taps())*(accessInstructions+unpack) + float64(k.Columns*k.Rows*k.Channels)*products*multiply
	w.bytes += weightBytes(k, op)
	return w
}
