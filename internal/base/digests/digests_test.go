package digests

import (
	"bytes"
	"testing"
)

func TestEqualBuffersDoNotPileUp(t *testing.T) {
	var c Cache
	weight, other := bytes.Repeat([]byte{1}, leastBytes), bytes.Repeat([]byte{2}, leastBytes)
	want := c.Of(weight)
	for range 10 {
		if c.Of(bytes.Clone(weight)) != want || c.Of(other) == want {
			t.Fatal("a digest does not follow from the bytes alone")
		}
	}
	if len(c.current) != mostCopies+1 {
		t.Errorf("it keeps %d buffers alive, want %d", len(c.current), mostCopies+1)
	}
}
