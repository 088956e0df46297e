package layoutopt

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// defaultMaxPrograms is more shapes than a recognizer's widths or a server's batches commonly have.
const defaultMaxPrograms = 64

// WithMaxPrograms sets for how many shapes a [Session] keeps a program. The default is 64.
func WithMaxPrograms(programs int) Option {
	return func(r *request) { r.maxPrograms = programs }
}

// Session runs a model at any shapes that it allows. It compiles a program for each on first use, with
// the plan and the results that [Compile] would give. The programs share their weights, threads and arenas.
// It is safe to use from many goroutines.
type Session struct {
	model   *Model
	options []Option
	// inputs names the tensors of a run, and fixed holds the shapes that options have set.
	inputs []string
	fixed  map[string]formats.Shape
	cache  *programCache

	// The rest is used by one compilation at a time. A program may keep them, but must not keep
	// the session, or it would never be collected.
	folded  *memo.Memo
	noticed map[string]bool
}

// NewSession takes the options of [Compile], and [WithMaxPrograms]. Open dimensions stay open, but
// for those of an input that [WithShape] fixes. It compiles nothing yet: see [Session.Prepare].
// The session does not depend on ctx.
func NewSession(ctx context.Context, m *Model, options ...Option) (_ *Session, err error) {
	defer panics.Catch(&err)
	r, err := readOptions(ctx, m, options)
	if err != nil {
		return nil, err
	}
	if r.maxPrograms < 0 {
		return nil, fmt.Errorf("cannot keep %d programs", r.maxPrograms)
	}
	s := &Session{model: m, options: slices.Clone(options), fixed: r.shapes, folded: new(memo.Memo), noticed: map[string]bool{}}
	r.onNotice = once(s.noticed, r.onNotice)
	if !r.reference {
		if _, err := r.presentMachine(); err != nil {
			return nil, err
		}
	}
	if s.inputs, err = r.inputNames(m); err != nil {
		return nil, err
	}
	s.cache = newProgramCache(r.maxPrograms)
	runtime.AddCleanup(s, func(c *programCache) { _ = c.close() }, s.cache) // nobody is left to hear of an error
	return s, nil
}

// once returns notify without the notices that an earlier shape has given.
func once(noticed map[string]bool, notify func(string)) func(string) {
	return func(notice string) {
		if notify != nil && !noticed[notice] {
			noticed[notice] = true
			notify(notice)
		}
	}
}

// inputNames returns the inputs that a program will have, in its order.
func (r *request) inputNames(m *Model) (names []string, err error) {
	for _, in := range m.Inputs() {
		names = append(names, in.Name)
	}
	for _, in := range m.OptionalInputs() {
		if _, fed := r.shapes[in.Name]; fed {
			names = append(names, in.Name)
		}
	}
	if err := checkInputNames(r.shapes, names); err != nil {
		return nil, r.blame(err)
	}
	// Which inputs a cut leaves unread shows only in a graph. Where open dimensions
	// keep one from being made, runs take all the inputs.
	if len(r.outputs) > 0 && len(names) > 1 && r.makeGraph(m) == nil {
		names = nil
		for _, port := range r.graph.Inputs {
			names = append(names, port.Name)
		}
	}
	return names, nil
}

// Inputs names the tensors that [Session.Run] takes, in order. [Model.Inputs] has their types and shapes.
func (s *Session) Inputs() []string { return slices.Clone(s.inputs) }

// Run is [Program.Run] at the inputs' shapes. If they are new it first compiles them, or waits for
// whoever is doing so, unless ctx ends. Otherwise it allocates only its outputs.
func (s *Session) Run(ctx context.Context, inputs ...*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	e, err := s.programFor(ctx, inputs)
	if err != nil {
		return nil, err
	}
	defer s.cache.release(e)
	return e.Run(ctx, e.pick(inputs)...)
}

// RunNamed is [Program.RunNamed] at the inputs' shapes.
func (s *Session) RunNamed(ctx context.Context, inputs map[string]*Tensor) (_ map[string]*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	ordered, err := inOrder(s.inputs, inputs)
	if err != nil {
		return nil, err
	}
	e, err := s.programFor(ctx, ordered)
	if err != nil {
		return nil, err
	}
	defer s.cache.release(e)
	return e.runNamed(ctx, e.pick(ordered))
}

// Prepare compiles the program for these shapes, one for each input, so that their first run need not.
// It returns that program's ports.
func (s *Session) Prepare(ctx context.Context, shapes ...formats.Shape) (inputs, outputs []Port, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	if len(shapes) != len(s.inputs) {
		return nil, nil, fmt.Errorf("got %d shapes, want one for each of %d inputs", len(shapes), len(s.inputs))
	}
	e, err := s.program(ctx, shapes)
	if err != nil {
		return nil, nil, err
	}
	defer s.cache.release(e)
	return e.Inputs(), e.Outputs(), nil
}

func (s *Session) programFor(ctx context.Context, inputs []*Tensor) (*cachedProgram, error) {
	if len(inputs) != len(s.inputs) {
		return nil, fmt.Errorf("got %d inputs, want %d", len(inputs), len(s.inputs))
	}
	shapes := make([]formats.Shape, 0, 8)
	for i, t := range inputs {
		if t == nil {
			return nil, fmt.Errorf("input %q is missing", s.inputs[i])
		}
		shapes = append(shapes, t.Shape)
	}
	return s.program(ctx, shapes)
}

// program returns the program for some shapes, which the cache keeps until it is released.
func (s *Session) program(ctx context.Context, shapes []formats.Shape) (*cachedProgram, error) {
	key := make([]byte, 0, 128)
	for _, shape := range shapes {
		key = binary.AppendVarint(key, int64(len(shape)))
		for _, extent := range shape {
			key = binary.AppendVarint(key, int64(extent))
		}
	}
	return s.cache.acquire(ctx, key, func() (*cachedProgram, error) { return s.compile(ctx, shapes) })
}

func (s *Session) compile(ctx context.Context, shapes []formats.Shape) (*cachedProgram, error) {
	options := append(slices.Clone(s.options), func(r *request) {
		r.shared, r.folded, r.onNotice = &s.cache.shared, s.folded, once(s.noticed, r.onNotice)
	})
	for i, name := range s.inputs {
		if fixed, ok := s.fixed[name]; ok && !fixed.Equal(shapes[i]) {
			return nil, fmt.Errorf("input %q is %v, but WithShape has fixed it as %v", name, slices.Clone(shapes[i]), fixed)
		}
		options = append(options, WithShape(name, shapes[i]...))
	}
	p, err := Compile(memo.With(ctx, s.folded), s.model, options...)
	if err != nil {
		return nil, err
	}
	memo.Age(s.folded)
	e := &cachedProgram{Program: p}
	for _, port := range p.graph.Inputs {
		e.reads = append(e.reads, slices.Index(s.inputs, port.Name))
	}
	return e, nil
}

// Close waits for the runs in progress, and frees all the programs. Later runs fail with dispatch.ErrClosed.
// A session that is dropped is closed some time after the garbage collector finds it.
func (s *Session) Close() (err error) {
	defer panics.Catch(&err)
	err = s.cache.close()
	memo.Age(s.folded) // which empties it, since nothing has been asked of it since the last shape
	return err
}
