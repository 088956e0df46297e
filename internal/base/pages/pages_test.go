package pages

import (
	"bytes"
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
	"unsafe"
)

func TestAlloc(t *testing.T) {
	for _, n := range []int{0, 1, 4097, 1<<20 - 1, 1 << 20, 5<<20 + 1} {
		b, err := Alloc(n)
		if err != nil {
			t.Fatal(err)
		}
		alignment := uintptr(64)
		if runtime.GOOS == "linux" && n >= 1<<20 {
			alignment = hugePage
		}
		if start := uintptr(unsafe.Pointer(unsafe.SliceData(b))); start%alignment != 0 {
			t.Errorf("%d bytes start at %#x, want a multiple of %#x", n, start, alignment)
		}
		if zeros := bytes.Count(b, []byte{0}); zeros != n || cap(b) != n {
			t.Errorf("got %d zeros in a capacity of %d, want %d", zeros, cap(b), n)
		}
		clear(b) // faults unless it is writable
		if err := Free(b); err != nil {
			t.Error(err)
		}
	}
}

func TestAllocRejectsImpossibleSizes(t *testing.T) {
	for _, n := range []int{-1, math.MaxInt} {
		if _, err := Alloc(n); err == nil {
			t.Errorf("no error for %d bytes", n)
		}
	}
}

func TestFreeRejectsOtherMemory(t *testing.T) {
	if !CanProtect {
		t.Skip("the collector frees everything")
	}
	b, err := Alloc(100)
	if err != nil {
		t.Fatal(err)
	}
	if Free(make([]byte, 100)) == nil || Free(b[1:]) == nil {
		t.Error("freed what Alloc did not return")
	}
	if first, second := Free(b), Free(b); first != nil || second == nil {
		t.Errorf("freeing twice gave %v and %v, want an error the second time", first, second)
	}
}

func TestPopulateChangesNothing(t *testing.T) {
	for _, n := range []int{100, 1 << 20, 5<<20 + 1} {
		b, err := Alloc(n)
		if err != nil {
			t.Fatal(err)
		}
		onHeap := make([]byte, n)
		b[n/2], onHeap[n/2] = 1, 1
		Populate(b, 1, n-1)
		PopulateHeap(onHeap)
		if !bytes.Equal(b, onHeap) || bytes.Count(b, []byte{0}) != n-1 {
			t.Errorf("%d bytes have changed", n)
		}
		if err := Free(b); err != nil {
			t.Error(err)
		}
	}
}

func TestPaceBoundsTheGarbageBesideWeights(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	const weightBytes, piece = 64 << 20, 1 << 20
	weights, pieces := make([]byte, weightBytes), make([][]byte, 1)
	runtime.GC()
	var stats runtime.MemStats
	for range weightBytes / piece / 2 {
		pacing.looked = time.Time{}
		Pace(weightBytes)
		pieces[0] = make([]byte, piece)
		if runtime.ReadMemStats(&stats); stats.HeapAlloc > weightBytes+14*piece {
			t.Fatalf("the heap has %d bytes beside the weights", stats.HeapAlloc-weightBytes)
		}
	}
	runtime.KeepAlive(weights)
}
