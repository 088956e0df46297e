package raw

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

const (
	// leastProbed is the size from which two system calls cost little beside clearing the memory.
	leastProbed = 1 << 20
	// heapSlack is what Go's heap may map beyond a request: it grows by 64 MiB, and aligns to that.
	heapSlack = 128 << 20
)

// Make is make([]T, n) for a length that a model decides. Go ends the process when the system refuses
// it memory, so Make first asks the system itself, and throws a refusal to [panics.Catch].
func Make[T any](n int) []T {
	bytes := float64(n) * float64(unsafe.Sizeof(*new(T)))
	if bytes >= leastProbed && (bytes > math.MaxInt/2 || !pages.Available(int(bytes)+heapSlack)) {
		panics.Throw(fmt.Errorf("out of memory: the system refuses another %.0f bytes", bytes))
	}
	return make([]T, n)
}

// Weights is Make for bytes that are filled at once and kept. Their pages are faulted in together, since
// one at a time takes longer than reading a file into them.
func Weights(n int) []byte {
	const leastAdvised = 64 << 10
	data := Bytes(Make[uint64]((n + 7) / 8))[:n:n]
	if n >= leastAdvised {
		pages.PopulateHeap(data)
	}
	return data
}
