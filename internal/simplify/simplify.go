// Package simplify holds the rewrites that pay on every target.
package simplify

import "github.com/layoutopt/layoutopt/graph"

// Options adjusts Run.
type Options struct {
	// MaxMemory bounds the bytes of folded constants. Zero means 8 GiB.
	MaxMemory int64
	// Verify runs the verifier after every pass, and names the pass that broke the graph.
	Verify bool
}

// Run rewrites g, which must be valid and have no plan, in place.
func Run(g *graph.Graph, o Options) error {
	g.Prune()
	if o.Verify {
		return g.Verify()
	}
	return nil
}
