package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model"
)

// By default a session keeps leastPrograms, and more while they are small and quick, so that binding is much of a request.
const (
	leastPrograms, mostPrograms = 16, 256
	mostBindingBytes            = 3 << 20
	mostQuickMicroseconds       = 2000
)

// Session runs a model at any shapes. It makes one plan for each class of them (classes.go), and binds that to each.
type Session struct {
	// request lacks the model, which is dropped once the only program of a session with fixed shapes has been made.
	request request
	model   atomic.Pointer[model.Model]
	// open holds the inputs with the extents that the options fix, and isFixed says that none is left open.
	open                    []model.Input
	isFixed, hasSavedRanges bool
	// inputs names the tensors of a run.
	inputs []string
	// limits holds the shapes that the options and a saved plan allow, for the inputs that they limit.
	limits   map[string]formats.ShapeRange
	plans    *cache[*openPlan]
	programs *cache[*boundProgram]

	runs, planned atomic.Int64
	// keptWeights is the bytes that the plans keep on the heap.
	keptWeights atomic.Int64
}

// boundProgram is the program for one set of shapes.
type boundProgram struct {
	*Program
	// reads holds, for each of its inputs, which of the session's it is.
	reads []int
	// outputShapes are for callers' tensors to point to.
	outputShapes []formats.Shape
}

// HeldBytes is what the program counts for against mostBindingBytes.
func (p *boundProgram) HeldBytes() int {
	predicted := 0.0
	for _, n := range p.Graph().Nodes {
		predicted += n.Plan.Cost
	}
	if predicted > mostQuickMicroseconds {
		return mostBindingBytes
	}
	return p.OwnBytes()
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
	least := cmp.Or(o.MaxPrograms, leastPrograms)
	most := least
	if o.MaxPrograms == 0 && o.MaxMemory == 0 {
		most = mostPrograms
	}
	s := &Session{
		request: r, plans: newCache[*openPlan](1, mostPlans, math.MaxInt64),
		programs: newCache[*boundProgram](least, most, mostBindingBytes),
	}
	if s.limits, err = m.Limits(r.modelOptions()); err != nil {
		return nil, r.inFile(err)
	}
	s.request.model, s.open, s.hasSavedRanges = nil, openInputs(m, s.limits), m.HasRanges()
	s.model.Store(m)
	s.isFixed = !slices.ContainsFunc(s.open, func(in model.Input) bool {
		return r.Constants[in.Name] == nil && (in.Shape == nil || slices.Contains(in.Shape, -1))
	})
	if s.inputs, err = r.inputNames(s.limits); err != nil {
		return nil, err
	}
	return s, nil
}

// inputNames returns the inputs that a program will have, in its order.
func (r *request) inputNames(limits map[string]formats.ShapeRange) (names []string, err error) {
	names = namesOf(r.model.Inputs())
	for _, in := range r.model.OptionalInputs() {
		if _, ok := limits[in.Name]; ok {
			names = append(names, in.Name)
		}
	}
	if err := checkInputNames(r.Constants, slices.Concat(names, namesOf(r.model.OptionalInputs()))); err != nil {
		return nil, r.inFile(err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return r.Constants[name] != nil })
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
	e, err := s.programFor(ctx, inputs)
	if err != nil {
		return nil, nil, err
	}
	defer s.programs.release(e)
	pages.Pace(int(s.keptWeights.Load()))
	outputs, err := e.program.RunNew(ctx, e.program.pick(inputs))
	return outputs, e.program.Graph().Outputs, err
}

// NodeTime is what one node of a plan took in one run.
type NodeTime struct {
	// Name is the node's, Op its operator's kind, and Kernel what ran it.
	Name, Op, Kernel string
	Time             time.Duration
}

// Time is Run that also times each node.
func (s *Session) Time(ctx context.Context, inputs []*graph.Tensor) ([]*graph.Tensor, []NodeTime, error) {
	e, err := s.programFor(ctx, inputs)
	if err != nil {
		return nil, nil, err
	}
	defer s.programs.release(e)
	p, converted := e.program, conversions.Get().(*converted)
	defer converted.release()
	if err := p.convert(converted, p.pick(inputs)); err != nil {
		return nil, nil, err
	}
	nodes := p.Graph().AllNodes()
	outputs, spent := p.NewOutputs(), make([]time.Duration, len(nodes))
	if err := p.Time(ctx, converted.inputs, outputs, spent); err != nil {
		return nil, nil, err
	}
	times := make([]NodeTime, len(spent))
	for i, n := range nodes {
		times[i] = NodeTime{n.Name, n.Op.Kind(), n.Plan.Kernel, spent[i]}
	}
	return outputs, times, nil
}

// RunInto gives each of outputs the type of its result, and a new buffer if its own is too short.
func (s *Session) RunInto(ctx context.Context, inputs, outputs []*graph.Tensor) error {
	e, err := s.programFor(ctx, inputs)
	if err != nil {
		return err
	}
	defer s.programs.release(e)
	p := e.program
	if len(outputs) != len(p.Graph().Outputs) {
		return fmt.Errorf("got %d outputs, want %d", len(outputs), len(p.Graph().Outputs))
	}
	for i, port := range p.Graph().Outputs {
		if outputs[i] == nil {
			outputs[i] = new(graph.Tensor)
		}
		t, v := outputs[i], port.Value
		if slices.Contains(inputs, t) {
			return fmt.Errorf("output %q is also an input", port.Name)
		}
		t.Type, t.Shape = v.Type, p.outputShapes[i]
		if !t.Shape.Equal(v.Shape) { // a caller has written to it
			t.Shape = slices.Clone(v.Shape)
		}
		if cap(t.Data) >= v.Bytes() {
			t.Data = t.Data[:v.Bytes()]
		} else if t.DeviceAddress == 0 {
			if err := allocate(t); err != nil {
				return fmt.Errorf("output %q: %w", port.Name, err)
			}
		}
	}
	converted := conversions.Get().(*converted)
	defer converted.release()
	if err := p.convert(converted, p.pick(inputs)); err != nil {
		return err
	}
	return p.Run(ctx, converted.inputs, outputs)
}

func (s *Session) programFor(ctx context.Context, inputs []*graph.Tensor) (*entry[*boundProgram], error) {
	if len(inputs) != len(s.inputs) {
		return nil, graph.InputErrorf("", "got %d inputs, want %d", len(inputs), len(s.inputs))
	}
	s.runs.Add(1)
	var key uint64
	for i, t := range inputs {
		if t == nil {
			return nil, graph.InputErrorf(s.inputs[i], "input %q is missing", s.inputs[i])
		}
		key = digestOf(key, t.Shape...)
	}
	if e, err := s.programs.acquire(ctx, key, nil); e != nil || err != nil {
		return e, err
	}
	shapes := make([]formats.Shape, len(inputs))
	for i, t := range inputs {
		shapes[i] = t.Shape
	}
	return s.acquire(ctx, shapes)
}

// Prepare makes the program for some shapes, and returns its plan.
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

func digestOf(earlier uint64, extents ...int) uint64 {
	digest := maphash.Comparable(digests.Seed, [2]uint64{earlier, uint64(len(extents))})
	for _, e := range extents {
		digest = maphash.Comparable(digests.Seed, [2]uint64{digest, uint64(e)})
	}
	return digest
}

// acquire binds the plan of the shapes' class. Shapes that have none are compiled as they are.
func (s *Session) acquire(ctx context.Context, given []formats.Shape) (*entry[*boundProgram], error) {
	var key uint64
	shapes := make([]formats.Shape, len(given)) // which planning may hold for longer than the caller waits
	for i, shape := range given {
		name := s.inputs[i]
		if limit, ok := s.limits[name]; ok && !limit.Contains(shape) {
			return nil, graph.InputErrorf(name, "input %q is %v, but the session is for %v", name, shape, limit)
		}
		if shape.IsOpen() || shape.Validate() != nil {
			return nil, graph.InputErrorf(name, "input %q cannot be %v", name, []int(shape))
		}
		shapes[i], key = slices.Clone(shape), digestOf(key, shape...)
	}
	bound, err := s.boundPlan(ctx, shapes)
	if err != nil {
		return nil, err
	}
	return s.programs.acquire(ctx, key, func(ctx context.Context) (*boundProgram, error) {
		r := s.requestFor(shapes)
		if bound != nil {
			r.open = true
			program, err := s.withinBudget(func(again bool) (*Program, error) {
				switch {
				case again && !r.fitsBudget(ctx, bound):
					return nil, errors.New("the plan of the class is over the memory limit at these shapes")
				case !again && r.MaxMemory > 0:
					return r.generate(ctx, bound.Clone())
				}
				return r.generate(ctx, bound)
			})
			if err == nil || ctx.Err() != nil {
				return s.holding(program), err
			}
			r.open = false
		}
		if r.model == nil {
			return nil, s.errNotAsFixed(shapes)
		}
		if s.isFixed {
			r.release = func() {
				r.model = nil
				s.model.Store(nil)
				memo.Clear(s.request.folded)
			}
		}
		s.planned.Add(1)
		defer memo.Age(r.folded)
		program, err := s.withinBudget(func(bool) (*Program, error) { return new(r).compile(ctx) })
		return s.holding(program), err
	})
}

// errNotAsFixed names the input that is not of its only shape.
func (s *Session) errNotAsFixed(shapes []formats.Shape) error {
	for _, in := range s.open {
		i := slices.Index(s.inputs, in.Name)
		if i >= 0 && !shapes[i].Equal(in.Shape) {
			return graph.InputErrorf(in.Name, "input %q is %v, so it cannot be %v%s", in.Name, in.Shape, shapes[i], suggest.Axes(shapes[i], in.Shape.Equal))
		}
	}
	return errors.New("packing the weights has failed, and the model is gone: make a new session")
}

func (s *Session) holding(program *Program) *boundProgram {
	if program == nil {
		return nil
	}
	p := &boundProgram{Program: program}
	for _, port := range p.Graph().Inputs {
		p.reads = append(p.reads, slices.Index(s.inputs, port.Name))
	}
	for _, port := range p.Graph().Outputs {
		p.outputShapes = append(p.outputShapes, slices.Clone(port.Value.Shape))
	}
	return p
}

// pick returns those of a session's inputs that the program reads.
func (p *boundProgram) pick(inputs []*graph.Tensor) []*graph.Tensor {
	if len(p.reads) == len(inputs) && slices.IsSorted(p.reads) {
		return inputs
	}
	picked := make([]*graph.Tensor, len(p.reads))
	for i, read := range p.reads {
		picked[i] = inputs[read]
	}
	return picked
}

// Stats is what a session has done, and what it holds now.
type Stats struct {
	// Runs counts the requests, and Plans the plans that were made for them.
	Runs, Plans int64
	// WeightBytes is for packed weights, CodeBytes for generated code, and ArenaBytes for the tensors of the most runs that there have been at once.
	WeightBytes, CodeBytes, ArenaBytes int64
}

// Stats may be called during runs.
func (s *Session) Stats() Stats {
	weights, code, arenas := s.request.shared.Bytes()
	return Stats{s.runs.Load(), s.planned.Load(), weights, code, arenas}
}

// Close waits for the runs in progress, stops planning, and frees all the programs.
func (s *Session) Close() error {
	err := errors.Join(s.plans.close(), s.programs.close(), s.request.shared.Close())
	s.model.Store(nil)
	memo.Clear(s.request.folded)
	return err
}
