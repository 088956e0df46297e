package pages

import (
	"runtime/debug"
	"runtime/metrics"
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
