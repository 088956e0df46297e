package profiles

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func tile(channels, columns, rows int) catalog.Knobs {
	return catalog.Knobs{Channels: channels, Columns: columns, Rows: rows, Slices: 1}
}

func sliced(channels, slices int) catalog.Knobs {
	return catalog.Knobs{Channels: channels, Columns: 1, Rows: 1, Slices: slices}
}

func (g *gpu) kernel(f catalog.Family, t *task.Task, knobs catalog.Knobs) catalog.Kernel {
	return catalog.Kernel{Family: f, DType: t.In[0].DType, API: g.api, Knobs: knobs}
}

// candidates returns the kernels that are worth a look. Some may not fit.
func (g *gpu) candidates(tasks []task.Task) []catalog.Kernel {
	t, list := &tasks[0], make([]catalog.Kernel, 0, 16)
	add := func(f catalog.Family, settings ...catalog.Knobs) {
		for _, knobs := range settings {
			if k := g.kernel(f, t, knobs); !slices.Contains(list, k) {
				list = append(list, k)
			}
		}
	}
	channels := 1 // that one access can reach
	if catalog.Innermost(&t.Out) == task.C {
		channels = accessLanes(t)
	}
	few := min(channels, 4)

	switch op := t.Op.(type) {
	case task.Map, task.Table, task.Copy:
		if !t.Raw() && !isCopy(t) {
			add(catalog.Elemwise, tile(accessLanes(t), 1, 1))
			break
		}
		add(catalog.Copy, tile(accessLanes(t), 1, 1))
		add(catalog.Relayout, tile(catalog.AccessBytes/t.Out.DType.Size(), 1, 1))
	case task.Pool:
		add(catalog.Pool, tile(channels, 1, 1), tile(few, 1, 1))
	case task.Resize:
		add(catalog.Resize, tile(few, 1, 1))
	case task.Warp:
		add(catalog.Warp, tile(4, 1, 1), tile(few, 1, 1))
	case task.MatMul:
		add(catalog.MatMul, tile(4, 4, 1), tile(4, 1, 1), tile(1, 1, 1))
	case task.Reduce:
		if op.Axes[task.C] {
			few = 1
		}
		add(catalog.Reduce, sliced(few, 1), sliced(few, 8), sliced(few, 32), sliced(few, catalog.Threads))
	case task.Conv:
		if op.Groups == op.Inputs {
			add(catalog.Depthwise, g.depthwiseKnobs(t, op, channels)...)
		}
		if op.Groups > 1 && op.Outputs/op.Groups%4 != 0 {
			add(catalog.Direct, sliced(1, 1))
			break
		}
		add(catalog.Conv, tile(4, 1, 1), tile(4, 2, 1), tile(4, 4, 1), tile(8, 4, 1), tile(8, 8, 1))
		add(catalog.Direct, sliced(4, 1), sliced(4, 8), sliced(4, 32))
	}
	return list
}

func isCopy(t *task.Task) bool {
	_, is := t.Op.(task.Copy)
	return is
}

// accessLanes returns how many neighbouring elements make a whole access, or else fill the output's block.
func accessLanes(t *task.Task) int {
	lanes := catalog.AccessBytes / max(t.In[0].DType.Size(), t.Out.DType.Size())
	for t.Out.Block > 1 && t.Out.Block%lanes != 0 {
		lanes /= 2
	}
	return lanes
}

func (g *gpu) depthwiseKnobs(t *task.Task, op task.Conv, channels int) []catalog.Knobs {
	for multiplier := op.Outputs / op.Inputs; multiplier > 1 && multiplier%channels != 0; {
		channels /= 2
	}
	few, wide := min(channels, 4), catalog.AccessBytes/t.Out.DType.Size()
	if rows, columns := op.Window[0].Period(), op.Window[1].Period(); rows > 1 || columns > 1 {
		return []catalog.Knobs{tile(few, columns, rows), tile(few, columns, 2*rows), tile(few, 2*columns, 2*rows), tile(channels, columns, rows)}
	}
	if catalog.Innermost(&t.Out) == task.W {
		return []catalog.Knobs{
			tile(1, 1, 1), tile(1, 1, 4), tile(1, 1, 7), tile(1, 2, 4), tile(1, 2, 7),
			tile(1, 4, 1), tile(1, 4, 2), tile(1, 4, 4), tile(1, wide, 2), tile(1, wide, 4),
		}
	}
	knobs := []catalog.Knobs{
		tile(few, 1, 1), tile(few, 2, 1), tile(few, 4, 1), tile(few, 1, 4), tile(few, 1, 7), tile(few, 2, 2), tile(few, 2, 4),
		tile(channels, 1, 1), tile(channels, 2, 1), tile(min(channels, 8), 1, 4), tile(min(channels, 8), 2, 2),
	}
	if g.Dot && t.In[0].DType.IsByte() {
		for _, dot := range []catalog.Knobs{tile(4, 2, 1), tile(4, 2, 4), tile(4, 2, 7), tile(4, 4, 2), tile(4, 4, 4), tile(min(channels, 8), 2, 2), tile(channels, 2, 1)} {
			dot.Weights = catalog.Dot
			knobs = append(knobs, dot)
		}
	}
	return knobs
}
