package stored

import (
	"cmp"
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// Budget is the memory that the tensors of one model may take.
type Budget struct{ limit, taken int64 }

// NewBudget returns a budget of so many bytes, or the default for 0.
func NewBudget(limit int64) *Budget { return &Budget{limit: cmp.Or(limit, graph.DefaultMaxMemory)} }

// Left returns the bytes that have not been taken, and at least 1, as a limit of 0 stands for the default.
func (b *Budget) Left() int64 { return max(b.limit-b.taken, 1) }

// Afford checks that there is room for bytes that will be given back.
func (b *Budget) Afford(bytes int64) error {
	if bytes > b.limit-b.taken {
		return fmt.Errorf("tensors would take %s, over the memory limit of %s", words.Bytes(float64(b.taken)+float64(bytes)), words.Bytes(float64(b.limit)))
	}
	return nil
}

// Take counts bytes that are about to be taken for good.
func (b *Budget) Take(bytes int64) error {
	if err := b.Afford(bytes); err != nil {
		return err
	}
	b.taken += bytes
	return nil
}

// AffordRun checks that there is room for the values that are alive together as g runs in order.
// A graph with open extents is checked when it is compiled for some sizes.
func (b *Budget) AffordRun(g *graph.Graph) error {
	if g.IsOpen() {
		return nil
	}
	var alive int64
	uses := g.Uses()
	for _, port := range g.Inputs {
		alive += int64(port.Value.Bytes())
		if err := b.Afford(alive); err != nil {
			return fmt.Errorf("input %q: %w", port.Name, err)
		}
	}
	for _, n := range g.Nodes {
		if len(n.Inputs) == 0 {
			continue // a constant was counted when it was read
		}
		for _, v := range n.Outputs {
			alive += int64(v.Bytes())
			if err := b.Afford(alive); err != nil {
				return n.Errorf("%w", err)
			}
		}
		for _, v := range n.Inputs {
			uses[v] = uses[v][1:]
			if len(uses[v]) == 0 && (v.Producer == nil || len(v.Producer.Inputs) > 0) {
				alive -= int64(v.Bytes())
			}
		}
	}
	return nil
}
