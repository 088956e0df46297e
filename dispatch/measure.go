package dispatch

import (
	"context"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Measure returns the bytes that a program would hold on the host, and those of the arenas of one run, on a GPU too.
// It packs no weights and loads no code, so any machine can measure any plan.
func Measure(ctx context.Context, g *graph.Graph, o Options) (held, arena int64, err error) {
	defer panics.Catch(&err)
	o.Shared, o.Release, o.measures = nil, nil, true
	p, err := Compile(ctx, g, o)
	if err != nil {
		return 0, 0, err
	}
	return int64(p.heldBytes - p.ArenaBytes()), int64(p.ArenaBytes() + p.deviceBytes), p.Close()
}
