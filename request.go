package layoutopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// request is one call of Optimize or Compile: its options, and the graph that they make of the model.
type request struct {
	target    profiles.Target
	isa, gpu  string
	threads   int
	shapes    map[string]formats.Shape
	outputs   []string
	prefer    formats.Format
	layouts   *gopt.LayoutTransformContext
	tune      bool
	profile   string
	maxMemory int64
	reference bool

	placement   gopt.Placement
	pins        map[string]gopt.Pin
	ports       map[string]gopt.Buffer
	table       *gopt.CostTable
	keepUnknown bool

	precision      formats.DType
	precisionAsked bool
	tf32           bool
	tolerance      float64
	sample         []*Tensor

	float32Ports bool
	maxPrograms  int
	// These are a session's.
	shared *dispatch.Shared
	folded *memo.Memo

	onNotice   func(string)
	onProgress func(done, total int)

	file string // empty for a model that came from memory
	// inputs is as the model declares them.
	inputs []model.Input
	graph  *graph.Graph
	saved  savedPlan
}

func newRequest(ctx context.Context, m *Model, options []Option) (*request, error) {
	r, err := readOptions(ctx, m, options)
	if err != nil {
		return nil, err
	}
	return r, r.makeGraph(m)
}

func readOptions(ctx context.Context, m *Model, options []Option) (*request, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if m == nil {
		return nil, errors.New("the model is nil")
	}
	r := &request{shapes: map[string]formats.Shape{}, pins: map[string]gopt.Pin{}, ports: map[string]gopt.Buffer{}}
	for _, set := range options {
		if set != nil {
			set(r)
		}
	}
	if r.threads < 0 {
		return nil, fmt.Errorf("cannot use %d threads", r.threads)
	}
	if !(r.tolerance >= 0) {
		return nil, fmt.Errorf("tolerance %v is not a positive number", r.tolerance)
	}
	r.threads = cmp.Or(r.threads, host.Threads())
	if files := m.Files(); len(files) > 0 {
		r.file = files[0]
	}
	r.inputs = slices.Concat(m.Inputs(), m.OptionalInputs())
	return r, nil
}

func (r *request) makeGraph(m *Model) (err error) {
	if r.graph, err = m.Graph(model.Options{Shapes: r.shapes, Outputs: r.outputs, MaxMemory: r.maxMemory, KeepUnknown: r.keepUnknown, Notify: r.notify, Folded: r.folded}); err != nil {
		return err
	}
	r.saved = r.findSavedPlan(m)
	if r.precisionAsked && r.precision == formats.Float32 && r.saved.precision == formats.Float16 {
		return r.blame(errors.New("the plan was saved in float16: for float32, start from the original model"))
	}
	return r.blame(r.widenPorts())
}

func (r *request) notify(notice string) {
	if r.onNotice != nil {
		r.onNotice(notice)
	}
}

// blame names the model's file in an error about its contents.
func (r *request) blame(err error) error {
	if _, inTable := errors.AsType[*gopt.CostTableError](err); err == nil || r.file == "" || inTable {
		return err
	}
	return fmt.Errorf("%s: %w", r.file, err)
}
