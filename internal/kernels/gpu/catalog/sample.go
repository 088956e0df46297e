package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// sampleWork returns the work of a kernel that reads so many input pixels for each output.
func sampleWork(k Kernel, t *pricedTask, taps int) work {
	w := epilogueWork(k, t)
	w.instructions += float64(taps) * (channelAccesses(&t.In[0], k.Channels) + float64(k.Channels))
	return w
}

func poolFits(k Kernel, t *pricedTask) bool {
	return k.isVector(Pool) && windowFitsInt32(t.Task, t.Op.(task.Pool).Window)
}

func poolCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	return d.appendKernels(list, Pool, t, tile(vectorChannels(t), 1, 1), tile(min(vectorChannels(t), 4), 1, 1))
}

func poolCost(_ *Device, k Kernel, t *pricedTask) work {
	return sampleWork(k, t, t.Op.(task.Pool).Taps())
}

func resizeFits(k Kernel, _ *pricedTask) bool { return k.isVector(Resize) }

func resizeCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	return d.appendKernels(list, Resize, t, tile(min(vectorChannels(t), 4), 1, 1))
}

func resizeCost(_ *Device, k Kernel, t *pricedTask) work {
	w := sampleWork(k, t, 4)
	w.latencies++ // where to read is loaded first
	return w
}

func warpFits(k Kernel, _ *pricedTask) bool { return k.isVector(Warp) }

func warpCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	return d.appendKernels(list, Warp, t, tile(4, 1, 1), tile(min(vectorChannels(t), 4), 1, 1))
}

func warpCost(d *Device, k Kernel, t *pricedTask) work {
	const projectionInstructions = 200
	w := resizeCost(d, k, t)
	w.instructions += projectionInstructions
	return w
}
