package randgraph

import (
	"sync"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// The limits of a large graph. Rewrites copy constants, so those stay small enough to be quick.
const (
	maxLargeElements  = 1 << 28
	maxConstantBytes  = 1 << 22
	largestDrawnBytes = 1 << 14
)

// tooLarge abandons a motif that has outgrown the limits.
type tooLarge struct{}

// try returns nil if the motif is abandoned. Its nodes are then pruned.
func (b *builder) try(m motif, x *graph.Value) *graph.Value {
	defer func() {
		r := recover()
		if r != nil && r != (tooLarge{}) {
			panic(r)
		}
	}()
	return m(b, x)
}

func (b *builder) largeChannels() int {
	return pick(b, 16, 24, 32, 58, 64, 96, 128, 255, 256, 512, 1024, 2048)
}

func (b *builder) largeImage() (n, c, h, w int) {
	for n == 0 || n*c*h*w > maxLargeElements/2 || n*c*h*w < minElements {
		plane := pick(b, [][2]int{{1, 1}, {7, 7}, {1, 4096}, {4096, 1}, {56, 56}, {96, 160}, {224, 224}, {641, 479}, {1080, 1920}, {2160, 3840}}...)
		n, c, h, w = pick(b, 1, 1, 2, 4, 8, 64), pick(b, 1, 3, 3, b.largeChannels(), b.largeChannels()), plane[0], plane[1]
	}
	return n, c, h, w
}

var zeros = sync.OnceValue(func() []byte { return raw.Aligned(maxConstantBytes) })

// blank returns zeros that take no memory of their own for a large graph's weights, and nil for any others.
func (b *builder) blank(t graph.Type) *graph.Tensor {
	switch {
	case !b.large || t.Bytes() <= largestDrawnBytes:
		return nil
	case t.Bytes() > maxConstantBytes:
		panic(tooLarge{})
	}
	return &graph.Tensor{Type: t.In(t.Format.For(t.Shape)), Data: zeros()[:t.Bytes()]}
}
