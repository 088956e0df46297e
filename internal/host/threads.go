package host

import (
	"runtime"
	"sync"
)

var quota = sync.OnceValue(cpuQuota)

// Threads returns how many threads a run has by default: GOMAXPROCS, but no more than the whole CPUs of
// the process's quota. Go rounds that up, and to at least 2, and a thread too many would spin it away.
func Threads() int { return threadsWithin(runtime.GOMAXPROCS(0), quota()) }

func threadsWithin(procs int, cpus float64) int { return int(max(min(float64(procs), cpus), 1)) }
