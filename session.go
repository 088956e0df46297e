package layoutopt

import (
	"context"
	"runtime"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/engine"
)

// Session runs a model at any shapes that it allows. It compiles a program for each on first use, with
// the plan and the results that [Compile] would give. The programs share their weights, threads and arenas.
// It is safe to use from many goroutines.
type Session struct {
	// A cleanup closes it, so a method that runs it must keep the Session alive.
	programs *engine.Session
}

// NewSession takes the options of [Compile], and [WithMaxPrograms]. Open dimensions stay open, but
// for those of an input that [WithShape] fixes. It compiles nothing yet: see [Session.Prepare].
// The session does not depend on ctx.
func NewSession(ctx context.Context, m *Model, options ...Option) (_ *Session, err error) {
	defer panics.Catch(&err)
	programs, err := engine.NewSession(ctx, m, apply(options))
	if err != nil {
		return nil, err
	}
	s := &Session{programs}
	runtime.AddCleanup(s, func(programs *engine.Session) { _ = programs.Close() }, programs) // nobody is left to hear of an error
	return s, nil
}

// Inputs names the tensors that [Session.Run] takes, in order. [Model.Inputs] has their types and shapes.
func (s *Session) Inputs() []string { return s.programs.Inputs() }

// Run is [Program.Run] at the inputs' shapes. If they are new it first compiles them, or waits for
// whoever is doing so, unless ctx ends. Otherwise it allocates only its outputs.
func (s *Session) Run(ctx context.Context, inputs ...*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	outputs, _, err := s.programs.Run(ctx, inputs)
	return outputs, err
}

// RunNamed is [Program.RunNamed] at the inputs' shapes.
func (s *Session) RunNamed(ctx context.Context, inputs map[string]*Tensor) (_ map[string]*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	ordered, err := engine.InOrder(s.Inputs(), inputs)
	if err != nil {
		return nil, err
	}
	outputs, ports, err := s.programs.Run(ctx, ordered)
	return engine.ByName(ports, outputs), err
}

// Prepare compiles the program for these shapes, one for each input, so that their first run need not.
// It returns that program's ports.
func (s *Session) Prepare(ctx context.Context, shapes ...formats.Shape) (inputs, outputs []Port, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	plan, err := s.programs.Prepare(ctx, shapes)
	if err != nil {
		return nil, nil, err
	}
	return describe(plan.Inputs), describe(plan.Outputs), nil
}

// Close waits for the runs in progress, and frees all the programs. Later runs fail with dispatch.ErrClosed.
// A session that is dropped is closed some time after the garbage collector finds it.
func (s *Session) Close() (err error) {
	defer panics.Catch(&err)
	return s.programs.Close()
}
