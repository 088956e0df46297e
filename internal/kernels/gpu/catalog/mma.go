package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

const (
	// WarpThreads is the number of threads in a warp.
	WarpThreads = 32
	// MMABytes is the depth that one mma.sync takes, in any type.
	MMABytes = 32

	// maxWarpTile leaves each thread 128 accumulators.
	maxWarpTile = 64 * 64
	// maxMMAWindow bounds a window's rows and columns together: each has a bit in a mask of the taps that are in bounds.
	maxMMAWindow = 32
)

// WarpTile returns the pixels and the channels that each warp of an MMA kernel computes, as nearly
// square as can be. It returns false if the knobs leave a warp too few of them, or too many.
func (k Kernel) WarpTile() (pixels, channels int, ok bool) {
	pixels, channels = k.Columns, k.Channels
	for warps := k.Warps / k.Slices; warps > 1; warps /= 2 {
		if pixels > channels {
			pixels /= 2
		} else {
			channels /= 2
		}
	}
	return pixels, channels, min(pixels, channels) >= 16 && pixels*channels <= maxWarpTile
}

// SharedBytes returns the shared memory of an MMA kernel whose depth takes so many steps: the
// stages of its pipeline, which later hold the partial sums of its slices.
func (k Kernel) SharedBytes(steps int) int {
	return max(min(k.Stages, steps)*(k.Columns+k.Channels)*k.Depth, (k.Slices-1)*k.Columns*k.Channels*4)
}

// OutputLanes returns how many neighbouring channels of a convolution end up in each thread of an MMA kernel.
func (k Kernel) OutputLanes(y *task.View) int {
	_, channels, _ := k.WarpTile()
	return min(AccessBytes/y.DType.Size(), channels/4)
}

func mmaKnobsFit(k Kernel) bool {
	switch {
	case k.API != CUDA || k.Variant != Plain || k.Rows != 1 || k.TF32 != (k.DType == formats.Float32):
		return false
	case !slices.Contains(convTypes, k.DType):
		return false
	case !powerOfTwo(k.Channels, 256) || !powerOfTwo(k.Columns, 256) || !powerOfTwo(k.Warps, 8) || k.Warps < 2 || !powerOfTwo(k.Slices, k.Warps):
		return false
	case !powerOfTwo(k.Depth, 256) || k.Depth < MMABytes*k.Slices || k.Stages < 2 || k.Stages > 8:
		return false
	}
	_, _, ok := k.WarpTile()
	return ok
}

// runsOn reports whether a device has the instructions and the shared memory that k needs.
func (k Kernel) runsOn(c Capability) bool {
	if k.Family != MMA {
		return true
	}
	return c >= Turing && (c >= Ampere || !k.TF32) && k.SharedBytes(k.Stages) <= c.sharedBytes()
}

func mmaConvFits(k Kernel, op *task.Conv) bool {
	return mmaKnobsFit(k) && op.Groups == 1 && Phases(op.Window) <= maxPhases && op.Window[0].Kernel+op.Window[1].Kernel <= maxMMAWindow
}

// TileCopy says how a work-group brings one operand's tile into shared memory.
type TileCopy struct {
	// Width is the elements that one access reads. Unit is the bytes that a thread stores at once,
	// which may take several accesses. Run is the bytes of a row that neighbouring threads share.
	Width, Unit, Run int
}

// TileCopyOf returns the copy of a tile whose rows have so many bytes, and run along the channels of v.
func TileCopyOf(v *task.View, rowBytes int) TileCopy {
	size := v.DType.Size()
	c := TileCopy{Width: AccessWidth(v, task.C, AccessBytes/size)}
	if v.LineBuffer != 0 { // whose elements are computed, each with registers of its own
		c.Width = min(AccessBytes/size, 8)
		c.Unit, c.Run = c.Width*size, min(rowBytes, 4*c.Width*size)
		return c
	}
	c.Unit = max(c.Width*size, 4)
	// Threads follow the channels as far as those are contiguous, and then turn to the next rows.
	c.Run = min(rowBytes, 128)
	if c.Unit < AccessBytes {
		c.Run = sectorBytes
	}
	contiguous := (v.Block & -v.Block) * size
	if v.Block > 1 || !v.Adjacent(task.C) {
		c.Run = min(c.Run, max(contiguous, AccessBytes))
	}
	return c
}

// TapElements returns the depth that one tap of x takes: its channels, in whole accesses.
func TapElements(x *task.View) int {
	return task.RoundUp(x.Shape[task.C], TileCopyOf(x, MMABytes).Width)
}

// RightOperand returns a MatMul's second input, and whether the kernel transposes it after the copy.
// If not, its depth is at C and its channels are at W, as packed weights have them.
func RightOperand(t *task.Task) (right task.View, transposed bool) {
	right = t.In[1]
	if right.DType.Size() == 2 && AccessWidth(&right, task.C, 2) == 2 { // ldmatrix transposes only 16-bit elements
		return right, true
	}
	return right.Permuted(task.Index{task.N, task.W, task.H, task.C}), false
}

// mmaTiles lists the settings that are offered.
var mmaTiles = []struct{ pixels, channels, slices, depth, stages, warps int }{
	// Large tiles, for large batches.
	{256, 128, 1, 64, 3, 8}, {128, 128, 1, 64, 4, 4}, {128, 128, 1, 128, 3, 8}, {256, 64, 1, 64, 3, 4},
	{128, 64, 1, 64, 4, 4}, {64, 128, 1, 64, 4, 4}, {64, 64, 1, 128, 3, 4},
	// Few output channels, or little depth.
	{128, 32, 1, 64, 3, 4}, {128, 16, 1, 64, 3, 4}, {64, 32, 1, 64, 4, 4}, {128, 32, 1, 32, 3, 4}, {128, 64, 1, 32, 3, 4},
	// Small tiles with the depth split among warps, for a batch of 1.
	{64, 64, 2, 128, 4, 8}, {32, 64, 2, 128, 4, 4}, {32, 32, 4, 256, 4, 4}, {16, 32, 4, 256, 4, 4}, {16, 16, 4, 256, 6, 4},
}

// mmaCandidates appends the tiles whose registers are expected to suffice.
func (d *Device) mmaCandidates(list []Kernel, t *task.Task) []Kernel {
	dtype := t.In[0].DType
	if d.Capability < Turing || dtype == formats.Float32 && !d.TF32 || d.tensorRate(dtype) == 0 {
		return list
	}
	for _, tile := range mmaTiles {
		k := Kernel{Family: MMA, DType: dtype, TF32: dtype == formats.Float32, API: d.API}
		k.Knobs = Knobs{Channels: tile.channels, Columns: tile.pixels, Rows: 1, Slices: tile.slices, Depth: tile.depth, Stages: tile.stages, Warps: tile.warps}
		if d.Capability < Ampere { // loads pass through registers, so only one stage is ever in flight
			k.Stages = 2
		}
		if d.gemmOf(k, t).registers() <= maxRegisters {
			list = append(list, k)
		}
	}
	return list
}
