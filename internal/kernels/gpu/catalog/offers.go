package catalog

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Offer is a kernel and its predicted time in microseconds.
type Offer struct {
	Kernel
	Cost float64
}

// Offers returns the kernels that can run one node's tasks, the default and cheapest first.
func (d *Device) Offers(tasks []task.Task) (offers []Offer) {
	if len(tasks) == 0 || len(tasks[0].In) == 0 {
		return nil
	}
	e, listed := entryOf(&tasks[0])
	if !listed {
		return nil
	}
	offers = d.priced(e.candidates(d, &tasks[0]), tasks)
	// Arm's rules come from measurements, so they overrule the model.
	if k, ruled := d.maliDepthwise(&tasks[0]); ruled && k.Fits(d.Capability, tasks) {
		first := Offer{k, d.Cost(k, tasks)}
		offers = slices.DeleteFunc(offers, func(o Offer) bool { return o.Kernel == k })
		if len(offers) > 0 {
			first.Cost = min(first.Cost, offers[0].Cost)
		}
		offers = slices.Insert(offers, 0, first)
	}
	return offers
}

// priced returns the distinct candidates that fit, the cheapest first.
func (d *Device) priced(candidates []Kernel, tasks []task.Task) (offers []Offer) {
	offers = slices.Grow(offers, len(candidates))
	for i, k := range candidates {
		if !slices.Contains(candidates[:i], k) && k.Fits(d.Capability, tasks) {
			offers = append(offers, Offer{k, d.Cost(k, tasks)})
		}
	}
	slices.SortStableFunc(offers, func(a, b Offer) int { return cmp.Compare(a.Cost, b.Cost) })
	return offers
}

func tile(channels, columns, rows int) Knobs {
	return Knobs{Channels: channels, Columns: columns, Rows: rows, Slices: 1}
}

func splitK(channels, slices int) Knobs {
	return Knobs{Channels: channels, Columns: 1, Rows: 1, Slices: slices}
}

// kernels returns a family's kernel for a task with each of some settings.
func (d *Device) kernels(f Family, t *task.Task, settings ...Knobs) []Kernel {
	list := make([]Kernel, len(settings))
	for i, knobs := range settings {
		list[i] = Kernel{Family: f, DType: t.In[0].DType, API: d.API, Knobs: knobs}
	}
	return list
}

// vectorLanes returns how many neighbouring elements make a whole access, or else fill the output's block.
func vectorLanes(t *task.Task) int {
	lanes := AccessBytes / max(t.In[0].DType.Size(), t.Out.DType.Size())
	for t.Out.Block > 1 && t.Out.Block%lanes != 0 {
		lanes /= 2
	}
	return lanes
}

// vectorChannels returns how many of the output's channels one access can reach.
func vectorChannels(t *task.Task) int {
	if Innermost(&t.Out) == task.C {
		return vectorLanes(t)
	}
	return 1
}
