package layoutopt

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// maxThreads is beyond any machine, and keeps a slip of the finger from taking all memory.
const maxThreads = 4096

// request is one call of Optimize or Compile: its options, and the graph that they make of the model.
type request struct {
	target    profiles.Target
	isa, gpu  string
	precision formats.DType
	threads   int
	shapes    map[string]formats.Shape
	outputs   []string
	prefer    formats.Format
	layouts   *gopt.LayoutTransformContext
	tune      bool
	profile   string
	maxMemory int64
	reference bool

	onNotice   func(string)
	onProgress func(done, total int)
	noticed    []string

	file  string // empty for a model that came from memory
	graph *graph.Graph
}

func newRequest(m *Model, options []Option) (*request, error) {
	if m == nil {
		return nil, errors.New("the model is nil")
	}
	r := &request{shapes: map[string]formats.Shape{}}
	for _, set := range options {
		if set != nil {
			set(r)
		}
	}
	if r.threads < 0 || r.threads > maxThreads {
		return nil, fmt.Errorf("cannot use %d threads: want 1 to %d", r.threads, maxThreads)
	}
	r.threads = cmp.Or(r.threads, runtime.GOMAXPROCS(0))
	if files := m.Files(); len(files) > 0 {
		r.file = files[0]
	}
	var err error
	r.graph, err = m.Graph(model.Options{Shapes: r.shapes, Outputs: r.outputs, MaxMemory: r.maxMemory})
	return r, err
}

// notify passes each notice on once, though planning again may repeat it.
func (r *request) notify(notices ...string) {
	for _, notice := range notices {
		if r.onNotice != nil && !slices.Contains(r.noticed, notice) {
			r.noticed = append(r.noticed, notice)
			r.onNotice(notice)
		}
	}
}

// blame names the model's file in an error about its contents.
func (r *request) blame(err error) error {
	if err == nil || r.file == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.file, err)
}
