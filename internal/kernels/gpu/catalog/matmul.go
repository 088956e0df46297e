package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

func matMulFits(k Kernel, t *pricedTask) bool {
	if k.Family == MMA {
		return mmaKnobsFit(k) && k.DType.IsFloat() && t.In[1].DType == k.DType
	}
	return k.isRegisterTile(MatMul) && t.In[0].DType.IsFloat()
}

func matMulCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	return d.mmaCandidates(d.appendKernels(list, MatMul, t, tile(4, 4, 1), tile(4, 1, 1), tile(1, 1, 1)), t)
}

func matMulCost(d *Device, k Kernel, t *pricedTask) work {
	if k.Family == MMA {
		return d.mmaCost(k, t)
	}
	w, depth := epilogueWork(k, t), float64(t.In[0].Shape[task.C])
	w.instructions += depth * (channelAccesses(&t.Out, k.Channels) + float64(k.Columns*(accessInstructions+k.Channels)))
	w.latencies += depth / 8
	return w
}
