package dispatch

import (
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestAllocateKeepsLiveStoragesApart(t *testing.T) {
	const groups, alignment = 40, 64
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		storages := make([]*storage, 1+r.IntN(60))
		for i := range storages {
			from := r.IntN(groups)
			storages[i] = &storage{buffer: arena, bytes: 1 + r.IntN(1<<r.IntN(16)), live: task.Span{From: from, To: min(from+1+r.IntN(6), groups+1)}}
		}
		size := allocate(storages, arena, alignment)
		for i, a := range storages {
			if a.offset%alignment != 0 || a.offset+a.bytes > size {
				t.Fatalf("seed %d: %d bytes at %d in an arena of %d", seed, a.bytes, a.offset, size)
			}
			for _, b := range storages[:i] {
				if a.live.From < b.live.To && b.live.From < a.live.To && a.offset < b.offset+b.bytes && b.offset < a.offset+a.bytes {
					t.Fatalf("seed %d: %+v overlaps %+v", seed, *a, *b)
				}
			}
		}
	}
}

func TestAllocateWidensAGapThatIsTooSmall(t *testing.T) {
	var chain []*storage
	for i, bytes := range []int{20, 10, 60, 15} {
		chain = append(chain, &storage{buffer: arena, bytes: bytes, live: task.Span{From: i, To: i + 2}})
	}
	if size := allocate(chain, arena, 1); size != 75 {
		t.Errorf("the arena has %d bytes, want the 75 that are ever live at once", size)
	}
}
