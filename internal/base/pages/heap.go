package pages

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// Reclaim has the collector give the system back so many bytes that were just dropped. Pages outside
// the heap do nothing to start a collection, so weights would otherwise stay beside their packed copies.
// It does nothing if the heap is so much larger that a collection is not worth its time.
func Reclaim(dropped int) {
	const worthwhile = 16
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	if uint64(dropped) >= heap[0].Value.Uint64()/worthwhile {
		debug.FreeOSMemory()
	}
}

// pacing is what Pace has seen of the heap: the collections so far, and the bytes that had been allocated
// when it first saw so many, or when it last asked for one.
var pacing = struct {
	sync.Mutex
	cycles, allocated uint64
	looked            time.Time
	heap              []metrics.Sample
}{heap: []metrics.Sample{
	{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}, {Name: "/gc/scan/total:bytes"},
}}

const (
	leastGarbage = 6 << 20
	// mostScanned takes a collection a few milliseconds.
	mostScanned = 8 << 20
)

// Pace keeps so many bytes of weights from doubling the heap. The collector lets garbage grow to the size of all that
// is live, though it spends no time on weights. Where they are much of that, Pace goes by what it scans instead.
// It waits for a collection that is short, since all that is allocated meanwhile would count as live.
func Pace(weights int) {
	due, scanned := isDue(uint64(weights))
	switch {
	case due && scanned <= mostScanned:
		runtime.GC()
	case due:
		go runtime.GC()
	}
}

func isDue(weights uint64) (due bool, scanned uint64) {
	const leastShare, interval = 8, 250 * time.Microsecond
	if weights == 0 || !pacing.TryLock() {
		return false, 0
	}
	defer pacing.Unlock()
	if time.Since(pacing.looked) < interval {
		return false, 0
	}
	pacing.looked = time.Now()
	metrics.Read(pacing.heap)
	value := func(i int) uint64 { return pacing.heap[i].Value.Uint64() }
	cycles, allocated, live, percent := value(0), value(1), value(2), value(3)
	if cycles > pacing.cycles {
		pacing.cycles, pacing.allocated = cycles, allocated
	}
	garbage := allocated - pacing.allocated
	scanned = value(4) - min(garbage, value(4)) // which counts what is new too
	if cycles == pacing.cycles && int64(percent) > 0 && weights >= live/leastShare && garbage > max(scanned, leastGarbage)/100*percent {
		pacing.cycles, pacing.allocated, due = cycles+1, allocated, true
	}
	return due, scanned
}
