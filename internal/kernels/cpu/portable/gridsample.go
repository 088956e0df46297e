package portable

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// points returns the coordinates of a tile's points from an index on, and the number of their image.
func points(tile *task.Task, at task.Index, buffers [][]byte) (coordinates []float32, image int) {
	grid, image := &tile.In[1], tile.Origin[task.N]+at[task.N]
	first := position(grid, task.Index{image, tile.Origin[task.H] + at[task.H], tile.Origin[task.W] + at[task.W], 0})
	return raw.Slice[float32](memory(grid, buffers))[first:], image
}

// GridTaps is the TapFinder of a task.GridSample.
func GridTaps(taps []Taps, tile *task.Task, at task.Index, buffers [][]byte) error {
	op, in := tile.Op.(task.GridSample), &tile.In[0]
	coordinates, image := points(tile, at, buffers)
	size, height, width := in.DType.Size(), in.Shape[task.H], in.Shape[task.W]
	base, down, right := image*in.Strides[task.N]*size, in.Strides[task.H]*size, in.Strides[task.W]*size
	spanX, spanY, shift := float32(width), float32(height), float32(1)
	if op.AlignCorners {
		spanX, spanY, shift = spanX-1, spanY-1, 0
	}
	for i := range taps {
		t, pointX, pointY := &taps[i], coordinates[2*i], coordinates[2*i+1]
		t.Outside = 0
		x, y := (float32((pointX+1)*spanX)-shift)/2, (float32((pointY+1)*spanY)-shift)/2
		switch {
		case op.Taps != 2:
		case y >= 0 && x >= 0 && y < float32(height-1) && x < float32(width-1):
			row, column := int(y), int(x)
			first := base + row*down + column*right
			t.Offsets = [4]int{first, first + right, first + down, first + down + right}
			t.Weights = sample.Weights(sample.Span{Fraction: y - float32(row)}, sample.Span{Fraction: x - float32(column)})
			continue
		case op.Zeros && (y < -1 || x < -1 || y > float32(height) || x > float32(width)):
			t.Offsets, t.Weights = [4]int{base, base, base, base}, [4]float32{unread, unread, unread, unread}
			continue
		}
		rows, rowWeights := op.Along(pointY, height)
		columns, columnWeights := op.Along(pointX, width)
		for j := range t.Offsets {
			row, column, weight := rows[j/2], columns[j%2], rowWeights[j/2]*columnWeights[j%2]
			if op.Taps == 1 { // every partial sum is exact, and no infinity is multiplied by zero
				row, column, weight = rows[0], columns[0], [4]float32{0.125, 0.125, 0.25, 0.5}[j]
			}
			if row < 0 || column < 0 {
				weight = unread
			}
			t.Offsets[j], t.Weights[j] = base+max(row, 0)*down+max(column, 0)*right, weight
		}
	}
	return nil
}

// GridFilter prepares a task.GridFilter. It finds each point's taps once for a line of channels.
func GridFilter(task.Task) Kernel { return Kernel{bindGridFilter, lineScratch} }

func bindGridFilter(tile task.Task) Call {
	op, e := tile.Op.(task.GridFilter), newEpilogue(tile)
	in := &e.In[0]
	height, planeTaps := in.Shape[task.H]/max(op.Depth, 1), 1
	if op.Depth > 0 {
		planeTaps = op.Taps
	}
	return e.byLines(task.C, func(dst []float32, at task.Index, buffers [][]byte, scratch []byte) {
		point, image := points(&e.Task, at, buffers)
		columns, columnWeights := op.Along(point[0], in.Shape[task.W])
		rows, rowWeights := op.Along(point[1], height)
		planes, planeWeights := [4]int{}, [4]float32{1}
		if op.Depth > 0 {
			planes, planeWeights = op.Along(point[2], op.Depth)
		}
		clear(dst)
		for tap := range planeTaps * op.Taps * op.Taps {
			z, y, x := tap/op.Taps/op.Taps, tap/op.Taps%op.Taps, tap%op.Taps
			if min(planes[z], rows[y], columns[x]) < 0 {
				continue
			}
			channels, weight := spare(scratch, len(dst)), planeWeights[z]*rowWeights[y]*columnWeights[x]
			read(channels, in, memory(in, buffers), task.Index{image, at[task.C], planes[z]*height + rows[y], columns[x]}, task.C)
			for i, v := range channels {
				dst[i] += weight * v
			}
		}
	})
}
