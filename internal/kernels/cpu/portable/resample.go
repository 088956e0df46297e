package portable

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Taps says how one output pixel is blended: the weighted sum of four input pixels, in order,
// and then Outside. A tap beyond the edges has the weight unread. Generated code reads these too.
type Taps struct {
	// Offsets count bytes.
	Offsets [4]int
	Weights [4]float32
	Outside float32
}

// unread is a negative zero, which stands in for the pixel too, since that may be a NaN or an infinity.
var unread = math.Float32frombits(1 << 31)

// TapBytes is the size of a Taps.
const TapBytes = int(unsafe.Sizeof(Taps{}))

// TapsIn views aligned memory as so many Taps.
func TapsIn(memory []byte, n int) []Taps {
	return unsafe.Slice((*Taps)(unsafe.Pointer(&memory[:n*TapBytes][0])), n)
}

// ResizeTaps fills the taps of a row from a column on. The offsets leave out the rows.
func ResizeTaps(taps []Taps, in *task.View, rows sample.Span, columns []sample.Span) {
	stride := in.Strides[task.W] * in.DType.Size()
	for i, c := range columns[:len(taps)] {
		low, high := c.Low*stride, c.High*stride
		taps[i] = Taps{Offsets: [4]int{low, high, low, high}, Weights: sample.Weights(rows, c)}
	}
}

// Columns returns where each column of a tile of a Resize reads.
func Columns(tile *task.Task) []sample.Span {
	return lists.Of(tile.Out.Shape[task.W], func(x int) sample.Span { return tile.Op.(task.Resize).Source(1, tile.Origin[task.W]+x) })
}

// WarpTaps fills the taps of a tile of a Warp along a row, from an index on.
func WarpTaps(taps []Taps, tile *task.Task, at task.Index, buffers [][]byte) error {
	op, in, image := tile.Op.(task.Warp), &tile.In[0], tile.Origin[task.N]+at[task.N]
	matrix := (*[9]float32)(raw.Slice[float32](memory(&tile.In[1], buffers))[9*image:])
	if op.Indexed {
		image = int(raw.Slice[int32](memory(&tile.In[2], buffers))[image])
		if image < 0 || image >= in.Shape[task.N] {
			return raw.IndexErrorf("index %d is outside the batch of %d images", image, in.Shape[task.N])
		}
	}
	size, height, width := in.DType.Size(), in.Shape[task.H], in.Shape[task.W]
	base, down, right := image*in.Strides[task.N]*size, in.Strides[task.H]*size, in.Strides[task.W]*size
	projected, firstColumn := sample.ProjectRow(matrix, tile.Origin[task.H]+at[task.H]), tile.Origin[task.W]+at[task.W]
	for i := range taps {
		y, x := projected.At(firstColumn + i)
		t := &taps[i]
		if y >= 0 && x >= 0 && y < float64(height-1) && x < float64(width-1) {
			row, column := int(y), int(x)
			first := base + row*down + column*right
			// Whole arrays would be built on the stack and copied, which stalls on store forwarding.
			t.Offsets[0], t.Offsets[1], t.Offsets[2], t.Offsets[3], t.Outside = first, first+right, first+down, first+down+right, 0
			lower, further := float32(y-float64(row)), float32(x-float64(column))
			t.Weights[0], t.Weights[1], t.Weights[2], t.Weights[3] = (1-lower)*(1-further), (1-lower)*further, lower*(1-further), lower*further
			continue
		}
		rows, columns := op.Border.At(y, height), op.Border.At(x, width)
		t.Weights, t.Outside = sample.Weights(rows, columns), 0
		for j := range t.Offsets {
			row, column := [2]int{rows.Low, rows.High}[j/2], [2]int{columns.Low, columns.High}[j%2]
			t.Offsets[j] = base + max(row, 0)*down + max(column, 0)*right
			if row < 0 || column < 0 {
				t.Outside, t.Weights[j] = t.Outside+float32(t.Weights[j]*op.BorderValue), unread
			}
		}
	}
	return nil
}

// A TapFinder fills the taps of a tile along a row, from an index on. Their offsets count from the tile's first input.
type TapFinder func(taps []Taps, tile *task.Task, at task.Index, buffers [][]byte) error

const resampleScratch = lineScratch + lineLength*TapBytes

// SampledBy returns what prepares a task whose taps are found so.
func SampledBy(find TapFinder) func(task.Task) Kernel {
	return func(task.Task) Kernel {
		return Kernel{func(tile task.Task) Call { return bindResample(tile, find) }, resampleScratch}
	}
}

// Resize prepares a task.Resize.
func Resize(task.Task) Kernel { return Kernel{bindResize, resampleScratch} }

func bindResize(tile task.Task) Call {
	columns := Columns(&tile)
	return bindResample(tile, func(taps []Taps, tile *task.Task, at task.Index, _ [][]byte) error {
		in, rows := &tile.In[0], tile.Op.(task.Resize).Source(0, tile.Origin[task.H]+at[task.H])
		ResizeTaps(taps, in, rows, columns[at[task.W]:])
		top, bottom := in.At(task.Index{at[task.N], 0, rows.Low, 0}), in.At(task.Index{at[task.N], 0, rows.High, 0})
		for i := range taps {
			o := &taps[i].Offsets
			*o = [4]int{o[0] + top, o[1] + top, o[2] + bottom, o[3] + bottom}
		}
		return nil
	})
}

func bindResample(tile task.Task, find TapFinder) Call {
	e := newEpilogue(tile)
	in := &e.In[0]
	return func(buffers [][]byte, scratch []byte) (err error) {
		lines(task.Whole(e.Out.Shape).With(task.C, task.Span{To: 1}), task.W, lineLength, func(at task.Index, n int) {
			taps := TapsIn(scratch[lineScratch:], n)
			if err == nil {
				err = find(taps, &e.Task, at, buffers)
			}
			for ; err == nil && at[task.C] < e.Out.Shape[task.C]; at[task.C]++ {
				blend(values(scratch, n), taps, in, memory(in, buffers)[in.At(task.Index{task.C: at[task.C]}):])
				e.finish(at, task.W, n, buffers, scratch)
			}
		})
		return cmp.Or(err, e.done(buffers))
	}
}

func blend(dst []float32, taps []Taps, in *task.View, plane []byte) {
	floats := raw.Slice[float32](plane)
	for i := range dst {
		t := &taps[i]
		var x [4]float32
		if in.DType == formats.Float32 {
			x = [4]float32{floats[t.Offsets[0]>>2], floats[t.Offsets[1]>>2], floats[t.Offsets[2]>>2], floats[t.Offsets[3]>>2]}
		} else {
			for j, offset := range t.Offsets {
				readStrided(x[j:j+1], in, plane[offset:], 0, 0)
			}
			scale(x[:], in.Scale)
		}
		for j, weight := range t.Weights {
			if math.Float32bits(weight) == math.Float32bits(unread) {
				x[j] = 0
			}
		}
		dst[i] = float32(t.Weights[0]*x[0]) + float32(t.Weights[1]*x[1]) + float32(t.Weights[2]*x[2]) + float32(t.Weights[3]*x[3]) + t.Outside
	}
}
