package gopt

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// misspeltKinds warns of kinds in c that look like slips of the pen. They cannot be errors,
// since an operator of the user's own may have any name.
func misspeltKinds(c *LayoutTransformContext, g *graph.Graph) (notices []string) {
	const mostEdits = 2
	known := builtInKinds()
	for _, n := range g.Nodes {
		known = including(known, n.Op.Kind())
	}
	for _, kind := range c.kinds {
		if slices.Contains(known, kind) {
			continue
		}
		if nearest, edits := suggest.Nearest(kind, known); edits <= mostEdits {
			notices = append(notices, fmt.Sprintf("the context lists the operator kind %q, which no node has: did you mean %q?", kind, nearest))
		}
	}
	return notices
}
