package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

func mapFits(k Kernel, t *pricedTask) bool {
	if k.Family == Relayout && k.Variant == Words && k.DType.Size() < 4 {
		k.Variant = Plain
	}
	return k.isVector(Elemwise) || t.Raw() && (k.isVector(Copy) || k.isVector(Relayout))
}

func mapCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	if !t.Raw() {
		return elementwiseCandidates(d, list, t)
	}
	whole := tile(AccessBytes/t.Out.DType.Size(), 1, 1)
	return d.appendKernels(copyCandidates(d, list, t), Relayout, t, variants(Words, whole)[0], whole)
}

func lookupFits(k Kernel, _ *pricedTask) bool { return k.isVector(Elemwise) }

func elementwiseCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	return d.appendKernels(list, Elemwise, t, tile(vectorLanes(t), 1, 1))
}

func elementwiseCost(_ *Device, k Kernel, t *pricedTask) work {
	x, y, lanes := &t.In[0], &t.Out, float64(k.Channels)
	w := work{
		launches:     1,
		threads:      float64(y.Bytes()/y.DType.Size()) / lanes,
		instructions: accessInstructions*float64(1+len(t.In)) + lanes*postOpInstructions*float64(len(t.Post)),
		latencies:    1,
		bytes:        t.bytes,
	}
	if k.Family == Relayout {
		w.bytes = t.coalescedBytes
		moves := lanes // through shared memory
		if k.Variant == Words {
			moves = 1.5 * AccessBytes / 4
		}
		w.instructions, w.latencies = w.instructions+moves*sharedInstructions, 1.5
	} else if Innermost(x) != Innermost(y) {
		w.instructions += lanes * accessInstructions
	}
	return w
}

func copyFits(k Kernel, _ *pricedTask) bool { return k.isVector(Copy) }

func copyCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	return d.appendKernels(list, Copy, t, tile(vectorLanes(t), 1, 1))
}

// copyCost takes a launch for each input, which may be read only in part.
func copyCost(d *Device, k Kernel, t *pricedTask) work {
	w := elementwiseCost(d, k, t)
	w.launches, w.bytes = float64(t.Sources()), min(w.bytes, 3*float64(t.Out.Bytes()))
	return w
}
