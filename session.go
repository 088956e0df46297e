package layoutopt

import (
	"context"
	"runtime"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/engine"
)

// Session runs a model at any shapes that it allows. On a CPU it makes one plan for each class of sizes, when
// that is first needed, and a new shape of a known class costs no planning and no compiling. An answer depends
// only on its inputs, not on earlier runs. It is safe to use from many goroutines.
type Session struct {
	// A cleanup closes it, so a method that runs it must keep the Session alive.
	programs *engine.Session
}

// NewSession takes the options of [Compile], and [WithMaxPrograms]. Open dimensions stay open, but
// for those that [WithShape] fixes or [WithShapeRange] bounds. It compiles nothing yet: see [Session.Prepare].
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

// Run is [Program.Run] at the inputs' shapes. If their class has no plan yet, it waits for one
// until ctx ends. Planning then goes on, so a later run finds it done.
func (s *Session) Run(ctx context.Context, inputs ...*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	outputs, _, err := s.programs.Run(ctx, inputs)
	return outputs, err
}

// RunInto is [Session.Run] that writes the caller's tensors, one for each output. It gives each the type and
// the shape of its result, and a new buffer if its own lacks the capacity. A nil one is made. At a recent
// shape it allocates nothing once the buffers are large enough.
func (s *Session) RunInto(ctx context.Context, inputs, outputs []*Tensor) (err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	return s.programs.RunInto(ctx, inputs, outputs)
}

// NodeTime is what one node of a plan took in one run.
type NodeTime = engine.NodeTime

// Time is [Session.Run] that also returns the time of each node of the plan, in running order. The nodes
// within an If or a Loop come last.
func (s *Session) Time(ctx context.Context, inputs ...*Tensor) (_ []*Tensor, _ []NodeTime, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	return s.programs.Time(ctx, inputs)
}

// Stats is what a [Session] has done, and what it holds.
type Stats = engine.Stats

// Stats may be called during runs.
func (s *Session) Stats() Stats { return s.programs.Stats() }

// InputError says that the caller's tensor or picture is at fault: for a server, a 400 and not a 500.
type InputError = graph.InputError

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

// Prepare plans and compiles for these shapes, one for each input, so that the first run of their class
// need not. It returns the ports at those shapes.
func (s *Session) Prepare(ctx context.Context, shapes ...formats.Shape) (inputs, outputs []Port, err error) {
	defer panics.Catch(&err)
	defer runtime.KeepAlive(s)
	plan, err := s.programs.Prepare(ctx, shapes)
	if err != nil {
		return nil, nil, err
	}
	return describe(plan.Inputs), describe(plan.Outputs), nil
}

// Close waits for the runs in progress, stops planning, and frees all the programs. Later runs fail with dispatch.ErrClosed.
// A session that is dropped is closed some time after the garbage collector finds it.
func (s *Session) Close() (err error) {
	defer panics.Catch(&err)
	return s.programs.Close()
}
