package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

func matMulFits(k Kernel, _ *task.Task) bool { return k.isRegisterTile(MatMul) }

func matMulCandidates(d *Device, t *task.Task) []Kernel {
	return d.kernels(MatMul, t, tile(4, 4, 1), tile(4, 1, 1), tile(1, 1, 1))
}

func matMulCost(_ *Device, k Kernel, t *task.Task) work {
	w, depth := epilogueWork(k, t), float64(t.In[0].Shape[task.C])
	w.instructions += depth * (channelAccesses(&t.Out, k.Channels) + float64(k.Columns*(accessInstructions+k.Channels)))
	w.latencies += depth / 8
	return w
}
