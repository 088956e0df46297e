// Package report prints plans: as text, JSON, DOT, or one self-contained HTML page.
// Names from a model stay text in all of them. Each function takes a result as [gopt.Optimize]
// returned it, and refuses any other. The keys of the JSON are stable; the other forms are for
// people, and may change.
package report

import (
	"errors"
	"fmt"
	"io"

	"github.com/layoutopt/layoutopt/gopt"
)

// check is where every report starts. The rest of the package takes the plan to be well formed.
func check(w io.Writer, r *gopt.Result) error {
	if w == nil {
		return errors.New("the writer is nil")
	}
	if r.Problem() == nil {
		return errors.New("the result did not come from Optimize")
	}
	if err := r.Graph.Verify(); err != nil {
		return fmt.Errorf("the result's graph: %w", err)
	}
	if r.Graph.Target == "" {
		return errors.New("the result's graph has no plan")
	}
	return nil
}
