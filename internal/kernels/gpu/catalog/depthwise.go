package catalog

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

const (
	// These bound the code of an unrolled depthwise tile, and the values that it keeps in registers.
	maxUnrolled     = 48
	maxAccumulators = 64
	maxLiveWeights  = 80

	maxPlaneBytes = 32 << 10 // of shared memory, for one work-group
	maxImageSide  = 2048     // the least that OpenCL promises
)

// Planar reports whether a depthwise kernel runs its vectors along rows rather than channels.
func (k Kernel) Planar(t *task.Task) bool {
	return k.Channels == 1 && Innermost(&t.In[0]) == task.W && Innermost(&t.Out) == task.W
}

// PlanesPerGroup returns how many planes a work-group of the Planes variant takes: a power of two, or
// 0 if even one has more tiles than there are threads, or is too large.
func (k Kernel) PlanesPerGroup(t *task.Task) int {
	x, y := &t.In[0], &t.Out
	planeBytes := func(v *task.View) float64 {
		return float64(v.Shape[task.H]) * float64(v.Shape[task.W]) * float64(v.DType.Size())
	}
	tiles, bytes := tilesOf(y.Shape[task.H], k.Rows)*tilesOf(y.Shape[task.W], k.Columns), planeBytes(x)+planeBytes(y)
	planes := Threads
	for planes > 0 && (float64(planes)*tiles > Threads || float64(planes)*bytes > maxPlaneBytes || planes/2 >= y.Shape[task.C]) {
		planes /= 2
	}
	return planes
}

func depthwiseFits(k Kernel, t *task.Task, op *task.Conv) bool {
	multiplier, y, x := op.Outputs/op.Groups, op.Window[0], op.Window[1]
	switch {
	case op.Groups != op.Inputs || k.Slices != 1 && k.Variant != Sum:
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
		alongRows := k.Channels == 1 && k.Columns%4 == 0 && x.Pad >= 0 && x.Pad <= 4
		return k.DType.IsByte() && (k.Channels%4 == 0 || alongRows) && multiplier == 1 && threeByThree(y) && threeByThree(x)
	case k.Variant == Sum:
		return k.API == CUDA && powerOfTwo(k.Slices, Threads) && powerOfTwo(k.Channels, 8) && k.Channels > 1
	case k.Variant == Planes:
		return k.API == CUDA && k.Channels == 1 && multiplier == 1 && t.Out.Block == 1 && k.PlanesPerGroup(t) > 0
	default:
		return k.Variant == Plain || k.Variant == Fused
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
	rows, columns := op.Window[0].Period(), op.Window[1].Period()
	if rows > 1 || columns > 1 {
		return []Knobs{tile(few, columns, rows), tile(few, columns, 2*rows), tile(few, 2*columns, 2*rows), tile(channels, columns, rows)}
	}
	if Innermost(&t.Out) == task.W {
		return d.planarKnobs(t, wide)
	}
	knobs := []Knobs{
		tile(few, 1, 1), tile(few, 2, 1), tile(few, 4, 1), tile(few, 1, 4), tile(few, 1, 7), tile(few, 2, 2), tile(few, 2, 4),
		tile(channels, 1, 1), tile(channels, 2, 1), tile(min(channels, 8), 1, 4), tile(min(channels, 8), 2, 2),
	}
	if d.API == CUDA && t.In[0].DType == formats.Float16 { // a larger tile converts each input and weight for more outputs
		knobs = append(knobs, tile(few, 4, 4), tile(few, 2, 7))
	}
	if d.Dot && t.In[0].DType.IsByte() {
		knobs = append(knobs, variants(Dot, tile(4, 2, 1), tile(4, 2, 4), tile(4, 2, 7), tile(4, 4, 2), tile(4, 4, 4), tile(min(channels, 8), 2, 2), tile(channels, 2, 1))...)
	}
	return knobs
}

// planarKnobs returns settings whose vectors run along rows, of which wide elements make a whole access.
func (d *Device) planarKnobs(t *task.Task, wide int) []Knobs {
	knobs := []Knobs{
		tile(1, 1, 1), tile(1, 1, 4), tile(1, 1, 7), tile(1, 2, 4), tile(1, 2, 7),
		tile(1, 4, 1), tile(1, 4, 2), tile(1, 4, 4), tile(1, wide, 2), tile(1, wide, 4),
	}
	if d.Dot && t.In[0].DType.IsByte() {
		knobs = append(knobs, variants(Dot, tile(1, 4, 4), tile(1, 4, 7), tile(1, 8, 4), tile(1, 8, 7), tile(1, 16, 2), tile(1, 16, 4))...)
	}
	width := t.Out.Shape[task.W]
	if width%wide != 0 {
		columns := task.CeilDiv(width, task.CeilDiv(width, 16))
		knobs = append(knobs, variants(Planes, tile(1, columns, 1), tile(1, columns, 2), tile(1, columns, 4), tile(1, columns, 7))...)
	}
	return knobs
}

func variants(v Variant, settings ...Knobs) []Knobs {
	for i := range settings {
		settings[i].Variant = v
	}
	return settings
}

func (d *Device) depthwiseCost(k Kernel, t *pricedTask, op *task.Conv) work {
	if k.Variant == Fused {
		return d.fusedCost(t)
	}
	x, y, w := &t.In[0], &t.Out, epilogueWork(k, t)
	rows, columns := float64(FootprintOf(op.Window[0], k.Rows).Count), float64(FootprintOf(op.Window[1], k.Columns).Count)
	read, products := channelAccesses(x, k.Channels), t.tapsPerOutput
	unpack, multiply := arithmetic(k)
	if k.Planar(t.Task) {
		body := float64(k.Columns * op.Window[1].Stride)
		read = (accesses(x, k.Columns, x.Shape[task.W])*body/float64(k.Columns) + max(columns-body, 0)*accessInstructions) / columns
		w.instructions -= float64(k.Rows) * (float64(k.Columns)*accessInstructions - accesses(y, k.Columns, y.Shape[task.W]))
	}
	if k.Variant == Dot {
		products, unpack, multiply = 3, float64(k.Channels), 1.5
	}
	w.instructions += rows*columns*(read+unpack) + float64(op.Taps())*(accessInstructions+unpack) + float64(k.Columns*k.Rows*k.Channels)*products*multiply
	w.bytes += t.weightBytes
	if k.Variant == Planes {
		planes := k.PlanesPerGroup(t.Task)
		w.threads, w.latencies = float64(y.Shape[task.N])*tilesOf(y.Shape[task.C], planes)*Threads, 1.5
		w.instructions += 2 * accessInstructions * float64(x.Bytes()+y.Bytes()) / AccessBytes / w.threads
		return w
	}
	w.l2Bytes = float64(y.Bytes()) * partialStore * (k.storedSectors(t.Task) - 1)
	if k.Variant == Sum {
		return summed(w, k, t.Task)
	}
	return w
}

// storedSectors returns how many sectors a depthwise kernel's stores touch, for each one that they fill.
// Neighbouring threads are a tile apart, so a tile that takes several stores along memory leaves gaps in each.
func (k Kernel) storedSectors(t *task.Task) float64 {
	y, size := &t.Out, t.Out.DType.Size()
	store, pixel := min(k.Channels, channelRun(y))*size, channelRun(y)*size
	if k.Planar(t) {
		store = AccessWidth(y, task.W, k.Columns) * size
	}
	if y.Strides[task.W]*size != pixel || pixel >= sectorBytes || store >= sectorBytes {
		return 1
	}
	sectors := float64(k.Columns*pixel) / float64(max(store, pixel))
	row := y.Shape[task.W] * pixel
	if sectors > 1 && row%sectorBytes != 0 {
		sectors *= float64(row+sectorBytes-store) / float64(row)
	}
	return min(sectors, float64(sectorBytes)/float64(max(store, pixel)))
}
