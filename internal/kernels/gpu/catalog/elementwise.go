package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

func mapFits(k Kernel, t *task.Task) bool {
	if k.Family == Relayout && k.Variant == Words && k.DType.Size() < 4 {
		k.Variant = Plain
	}
	return k.isVector(Elemwise) || t.Raw() && (k.isVector(Copy) || k.isVector(Relayout))
}

func mapCandidates(d *Device, t *task.Task) []Kernel {
	if !t.Raw() {
		return elementwiseCandidates(d, t)
	}
	whole := tile(AccessBytes/t.Out.DType.Size(), 1, 1)
	return append(copyCandidates(d, t), d.kernels(Relayout, t, append(variants(Words, whole), whole)...)...)
}

func lookupFits(k Kernel, _ *task.Task) bool { return k.isVector(Elemwise) }

func elementwiseCandidates(d *Device, t *task.Task) []Kernel {
	return d.kernels(Elemwise, t, tile(vectorLanes(t), 1, 1))
}

func elementwiseCost(_ *Device, k Kernel, t *task.Task) work {
	x, y, lanes := &t.In[0], &t.Out, float64(k.Channels)
	w := work{
		launches:     1,
		threads:      float64(y.Bytes()/y.DType.Size()) / lanes,
		instructions: accessInstructions*float64(1+len(t.In)) + lanes*postOpInstructions*float64(len(t.Post)),
		latencies:    1,
		bytes:        traffic(t, k.Family == Relayout),
	}
	if k.Family == Relayout {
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

func copyFits(k Kernel, _ *task.Task) bool { return k.isVector(Copy) }

func copyCandidates(d *Device, t *task.Task) []Kernel {
	return d.kernels(Copy, t, tile(vectorLanes(t), 1, 1))
}

// copyCost takes a launch for each input, which may be read only in part.
func copyCost(d *Device, k Kernel, t *task.Task) work {
	w := elementwiseCost(d, k, t)
	w.launches, w.bytes = float64(t.Sources()), min(w.bytes, 3*float64(t.Out.Bytes()))
	return w
}
