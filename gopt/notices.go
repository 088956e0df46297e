package gopt

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// misspeltKinds warns of a kind in c that no node has, where that of some node is nearly the
// same and is not listed beside it. It cannot be an error, since an operator of the user's own may have any name.
func misspeltKinds(c *LayoutTransformContext, g *graph.Graph) (notices []string) {
	const lettersPerEdit, mostEdits = 4, 2
	var present []string
	for _, n := range g.Nodes {
		present = including(present, n.Op.Kind())
	}
	unlisted := slices.DeleteFunc(slices.Clone(present), func(kind string) bool { return slices.Contains(c.added, kind) })
	for _, kind := range c.added {
		if slices.Contains(present, kind) || slices.Contains(builtInKinds(), kind) || len(unlisted) == 0 {
			continue
		}
		nearest, edits := suggest.Nearest(kind, unlisted)
		if edits <= min(len(kind)/lettersPerEdit, mostEdits) {
			notices = append(notices, fmt.Sprintf("the context lists the operator kind %q, which no node has: did you mean %q?", kind, nearest))
		}
	}
	return notices
}
