// Package engine takes a model through every stage, in one direction: it makes a graph, plans it,
// generates its code and holds the programs. The root package documents it, and adds nothing.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// Host is the target that stands for this machine's processor.
const Host profiles.Target = "host"

// Options is what the root package's options set. A zero field selects the default.
type Options struct {
	Shapes       map[string]formats.Shape
	Ranges       map[string]formats.ShapeRange
	Constants    map[string]*graph.Tensor
	Outputs      []string
	KeepUnknown  bool
	Float32Ports bool
	MaxMemory    int64

	Target   profiles.Target
	ISA, GPU string
	Threads  int

	// Precision is nil for a saved plan's own, or else float32. TF32 takes the place of any but float16.
	Precision *formats.DType
	TF32      bool
	Tolerance float64
	Sample    []*graph.Tensor

	Prefer    formats.Format
	Layouts   *gopt.LayoutTransformContext
	Placement gopt.Placement
	Pins      map[string]gopt.Pin
	Ports     map[string]gopt.Buffer
	Table     *gopt.CostTable
	Tune      bool
	Profile   string

	Reference   bool
	NodeLabels  bool
	MaxPrograms int

	OnNotice   func(string)
	OnProgress func(done, total int)
}

// request is a model under checked options. Each compilation works on a copy, which load gives a graph.
type request struct {
	Options
	model *model.Model
	log   *slog.Logger
	// shared and folded are nil but in a session, whose programs have them in common.
	shared *dispatch.Shared
	folded *memo.Memo
	// release, if not nil, says that this is the model's last program, and drops what else holds the model.
	release func()

	graph *graph.Graph
	saved savedPlan
	// refuted is [model.Options.Refuted].
	refuted []int
	// typical holds the shapes that a graph with open extents is priced at, and open says that the graph was bound from such a plan.
	typical []formats.Shape
	open    bool
}

func newRequest(ctx context.Context, m *model.Model, o Options) (request, error) {
	switch {
	case ctx.Err() != nil:
		return request{}, ctx.Err()
	case m == nil:
		return request{}, errors.New("the model is nil")
	case o.Threads < 0:
		return request{}, fmt.Errorf("cannot use %d threads", o.Threads)
	case o.MaxPrograms < 0:
		return request{}, fmt.Errorf("cannot keep %d programs", o.MaxPrograms)
	case !(o.Tolerance >= 0):
		return request{}, fmt.Errorf("tolerance %v is not a positive number", o.Tolerance)
	}
	o.Threads = cmp.Or(o.Threads, host.Threads())
	if o.TF32 && !o.asksFor(formats.Float16) {
		o.Precision = new(formats.TF32)
	}
	return request{Options: o, model: m, log: notice.Logger(o.OnNotice)}, nil
}

func (o *Options) asksFor(precision formats.DType) bool {
	return o.Precision != nil && *o.Precision == precision
}

func (r *request) modelOptions() model.Options {
	return model.Options{
		Shapes: r.Shapes, Ranges: r.Ranges, Constants: r.Constants, Outputs: r.Outputs, MaxMemory: r.loadLimit(), KeepUnknown: r.KeepUnknown,
		Logger: r.log, Folded: r.folded, Refuted: r.refuted,
	}
}

// load makes the graph for the shapes and the outputs that are asked for.
func (r *request) load() (err error) {
	if r.graph, err = r.model.Graph(r.modelOptions()); err != nil {
		return r.adviseSizes(err)
	}
	r.saved = r.findSavedPlan()
	if r.saved.precision == formats.Float16 && (r.asksFor(formats.Float32) || r.asksFor(formats.TF32)) {
		return r.inFile(errors.New("the plan was saved in float16: for float32, start from the original model"))
	}
	return r.inFile(r.widenPorts())
}

// inFile names the model's file in an error about its contents.
func (r *request) inFile(err error) error {
	_, inTable := errors.AsType[*gopt.CostTableError](err)
	if err == nil || inTable || len(r.model.Files()) == 0 {
		return err
	}
	return fmt.Errorf("%s: %w", r.model.Files()[0], err)
}
