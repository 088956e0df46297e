package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/model"
)

// defaultMaxPrograms is more shapes than a recognizer's widths or a server's batches commonly have.
const defaultMaxPrograms = 64

// Session runs a model at any shapes. It puts the shapes of a run in a class, and holds one program for each class.
type Session struct {
	request request
	// inputs names the tensors of a run.
	inputs   []string
	programs *cache[*classProgram]
}

// classProgram is the program of one class of shapes.
type classProgram struct {
	*Program
	// reads holds, for each of its inputs, which of the session's it is.
	reads []int
}

// NewSession checks the options, and compiles nothing.
func NewSession(ctx context.Context, m *model.Model, o Options) (*Session, error) {
	r, err := newRequest(ctx, m, o)
	if err == nil && !r.Reference {
		_, err = r.presentMachine()
	}
	if err != nil {
		return nil, err
	}
	r.shared, r.folded = new(dispatch.Shared), new(memo.Memo)
	s := &Session{request: r, programs: newCache[*classProgram](cmp.Or(o.MaxPrograms, defaultMaxPrograms), math.MaxInt64)}
	if s.inputs, err = r.inputNames(); err != nil {
		return nil, err
	}
	return s, nil
}

// inputNames returns the inputs that a program will have, in its order.
func (r *request) inputNames() (names []string, err error) {
	names = namesOf(r.model.Inputs())
	for _, in := range r.model.OptionalInputs() {
		if _, ok := r.Shapes[in.Name]; ok {
			names = append(names, in.Name)
		}
	}
	if err := checkInputNames(r.Constants, slices.Concat(names, namesOf(r.model.OptionalInputs()))); err != nil {
		return nil, r.inFile(err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return r.Constants[name] != nil })
	if err := checkInputNames(r.Shapes, names); err != nil {
		return nil, r.inFile(err)
	}
	// Which inputs a cut leaves unread shows only in a graph. Where open dimensions
	// keep one from being made, runs take all the inputs.
	if len(r.Outputs) > 0 && len(names) > 1 && r.load() == nil {
		return portNames(r.graph.Inputs), nil
	}
	return names, nil
}

func namesOf(inputs []model.Input) (names []string) {
	for _, in := range inputs {
		names = append(names, in.Name)
	}
	return names
}

// Inputs names the tensors of a run, in order.
func (s *Session) Inputs() []string { return slices.Clone(s.inputs) }

// Run returns new outputs, and the ports that they belong to.
func (s *Session) Run(ctx context.Context, inputs []*graph.Tensor) ([]*graph.Tensor, []graph.Port, error) {
	if len(inputs) != len(s.inputs) {
		return nil, nil, fmt.Errorf("got %d inputs, want %d", len(inputs), len(s.inputs))
	}
	shapes := make([]formats.Shape, 0, 8)
	for i, t := range inputs {
		if t == nil {
			return nil, nil, fmt.Errorf("input %q is missing", s.inputs[i])
		}
		shapes = append(shapes, t.Shape)
	}
	e, err := s.acquire(ctx, shapes)
	if err != nil {
		return nil, nil, err
	}
	defer s.programs.release(e)
	outputs, err := e.program.RunNew(ctx, e.program.pick(inputs))
	return outputs, e.program.Graph().Outputs, err
}

// Prepare compiles the program for some shapes, and returns its plan.
func (s *Session) Prepare(ctx context.Context, shapes []formats.Shape) (*graph.Graph, error) {
	if len(shapes) != len(s.inputs) {
		return nil, fmt.Errorf("got %d shapes, want one for each of %d inputs", len(shapes), len(s.inputs))
	}
	e, err := s.acquire(ctx, shapes)
	if err != nil {
		return nil, err
	}
	defer s.programs.release(e)
	return e.program.Graph(), nil
}

func (s *Session) acquire(ctx context.Context, shapes []formats.Shape) (*entry[*classProgram], error) {
	return s.programs.acquire(ctx, classOf(shapes), func() (*classProgram, error) { return s.compile(ctx, shapes) })
}

// classOf returns a digest that shapes share if one program runs them. A program's extents are all built
// in, so those are equal shapes. It depends on nothing else, so neither do the bytes of an answer.
func classOf(shapes []formats.Shape) (digest uint64) {
	for _, shape := range shapes {
		digest = maphash.Comparable(digests.Seed, [2]uint64{digest, uint64(len(shape))})
		for _, extent := range shape {
			digest = maphash.Comparable(digests.Seed, [2]uint64{digest, uint64(extent)})
		}
	}
	return digest
}

// compile makes the program for the class of some shapes.
func (s *Session) compile(ctx context.Context, shapes []formats.Shape) (*classProgram, error) {
	r := s.request
	r.Shapes = map[string]formats.Shape{}
	maps.Copy(r.Shapes, s.request.Shapes)
	for i, name := range s.inputs {
		shape := slices.Clone(shapes[i])
		if fixed, ok := r.Shapes[name]; ok && !fixed.Equal(shape) {
			return nil, fmt.Errorf("input %q is %v, but WithShape has fixed it as %v", name, shape, fixed)
		}
		r.Shapes[name] = shape
	}
	program, err := r.compile(ctx)
	if err != nil {
		return nil, err
	}
	memo.Age(r.folded)
	p := &classProgram{Program: program}
	for _, port := range p.Graph().Inputs {
		p.reads = append(p.reads, slices.Index(s.inputs, port.Name))
	}
	return p, nil
}

// pick returns those of a session's inputs that the program reads.
func (p *classProgram) pick(inputs []*graph.Tensor) []*graph.Tensor {
	if len(p.reads) == len(inputs) && slices.IsSorted(p.reads) {
		return inputs
	}
	picked := make([]*graph.Tensor, len(p.reads))
	for i, read := range p.reads {
		picked[i] = inputs[read]
	}
	return picked
}

// Close waits for the runs in progress, and frees all the programs.
func (s *Session) Close() error {
	err := errors.Join(s.programs.close(), s.request.shared.Close())
	memo.Age(s.request.folded) // which empties it, since nothing has been asked of it since the last shape
	return err
}
