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

// A pricedTask is a task with what all its candidates have in common.
type pricedTask struct {
	*task.Task
	entry
	// bytes is the traffic of its tensors, and coalescedBytes that if the first input is read in its own order.
	bytes, coalescedBytes float64

	// The rest is zero unless it is a convolution.
	conv                       task.Conv
	phases                     int64
	weightBytes, tapsPerOutput float64
}

// appendPriced returns false if no kernel can run one of the tasks.
func appendPriced(list []pricedTask, tasks []task.Task) ([]pricedTask, bool) {
	for i := range tasks {
		t := &tasks[i]
		e, listed := entryOf(t)
		conv, convolves := t.Op.(task.Conv)
		if !listed || len(t.In) < max(t.Sources(), 1) || !addressable(t) || convolves && !convHasKernels(t, &conv) {
			return list[:0], false
		}
		list = append(list, pricedTask{Task: t, entry: e, bytes: traffic(t, false), coalescedBytes: traffic(t, true), conv: conv})
		p := &list[len(list)-1]
		if convolves {
			p.phases, p.weightBytes, p.tapsPerOutput = Phases(conv.Window), weightBytes(t.In[0].DType, &conv), tapsPerOutput(&conv)
		}
	}
	return list, true
}

// Pricer prices one node after another in the same memory. It is not safe for concurrent use.
type Pricer struct {
	*Device
	tasks      []pricedTask
	candidates []Kernel
	offers     []Offer
}

// Offers returns the kernels that can run one node's tasks, the default and cheapest first.
func (d *Device) Offers(tasks []task.Task) []Offer { return (&Pricer{Device: d}).All(tasks, false) }

// All is Offers, or if summed is set those for either node of a pair that shares a kernel by the Sum
// variant. The result lasts until the next call.
func (p *Pricer) All(tasks []task.Task, summed bool) []Offer {
	offers := p.price(tasks, summed)
	slices.SortStableFunc(offers, byCost)
	distinct := offers[:0]
	for _, o := range offers {
		if !slices.ContainsFunc(distinct, func(earlier Offer) bool { return earlier.Kernel == o.Kernel }) {
			distinct = append(distinct, o)
		}
	}
	return distinct
}

// First returns the first of All, or false if there is none.
func (p *Pricer) First(tasks []task.Task, summed bool) (Offer, bool) {
	offers := p.price(tasks, summed)
	if len(offers) == 0 {
		return Offer{}, false
	}
	return slices.MinFunc(offers, byCost), true
}

func byCost(a, b Offer) int { return cmp.Compare(a.Cost, b.Cost) }

// price returns the candidates that fit. Of those that cost the same, the earlier is preferred.
func (p *Pricer) price(tasks []task.Task, summed bool) []Offer {
	p.tasks, _ = appendPriced(p.tasks[:0], tasks)
	if len(p.tasks) == 0 || summed && (len(tasks) != 1 || p.API != CUDA) {
		return nil
	}
	candidates := p.tasks[0].candidates
	if summed {
		candidates = sumCandidates
	}
	p.candidates, p.offers = candidates(p.Device, p.candidates[:0], &tasks[0]), p.offers[:0]
	ruled, isRuled := p.maliDepthwise(&tasks[0])
	isRuled = isRuled && p.usable(ruled)
	if isRuled {
		p.offers = append(p.offers, Offer{ruled, p.cost(ruled, p.tasks)})
	}
	for _, k := range p.candidates {
		if p.usable(k) {
			p.offers = append(p.offers, Offer{k, p.cost(k, p.tasks)})
		}
	}
	if isRuled { // Arm's rules come from measurements, so they overrule the model
		p.offers[0].Cost = slices.MinFunc(p.offers, byCost).Cost
	}
	return p.offers
}

func tile(channels, columns, rows int) Knobs {
	return Knobs{Channels: channels, Columns: columns, Rows: rows, Slices: 1}
}

func splitK(channels, slices int) Knobs {
	return Knobs{Channels: channels, Columns: 1, Rows: 1, Slices: slices}
}

// appendKernels appends a family's kernel for a task with each of some settings.
func (d *Device) appendKernels(list []Kernel, f Family, t *task.Task, settings ...Knobs) []Kernel {
	for _, knobs := range settings {
		list = append(list, Kernel{Family: f, DType: t.In[0].DType, API: d.API, Knobs: knobs})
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
