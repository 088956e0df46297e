package gpu

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Device is the backend.Device over a driver.
type Device struct{ Driver }

// Compile implements backend.Device.
func (d Device) Compile(steps []backend.Command, arenaBytes int) (backend.Program, error) {
	plan, err := Link(d.API(), steps, arenaBytes)
	if err != nil {
		return nil, err
	}
	module, err := d.build(plan)
	if err != nil {
		return nil, err
	}
	return &program{steps: plan.Steps, module: module, streams: map[*stream]bool{}}, nil
}

func (d Device) build(plan *Plan) (Module, error) {
	entry := cacheEntryFor(d.Compiler(), plan.Source)
	if binary, found := entry.read(); found {
		// Whatever is wrong with it, compiling either mends it or meets it again.
		if module, err := d.Load(plan, binary); err == nil {
			return module, nil
		}
	}
	module, binary, err := d.Driver.Compile(plan)
	if err == nil && binary != nil {
		_ = entry.write(binary) // a cache that cannot be written only costs time
	}
	return module, err
}

var errClosed = errors.New("the GPU program is closed")

type program struct {
	steps []Step

	// Runs hold mu for reading, so that closing waits for them.
	mu      sync.RWMutex
	module  Module
	streams map[*stream]bool // the open ones
}

func (p *program) NewStream() (backend.Stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.module == nil {
		return nil, errClosed
	}
	queue, err := p.module.NewQueue()
	if err != nil {
		return nil, err
	}
	s := &stream{program: p, queue: queue, hosts: make([][]byte, len(p.steps)), times: make([]time.Duration, len(p.steps))}
	p.streams[s] = true
	return s, nil
}

// Close closes the streams that are still open, too.
func (p *program) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.streams {
		err = errors.Join(err, s.queue.Close())
	}
	if p.module != nil {
		err = errors.Join(err, p.module.Close())
	}
	p.module, p.streams = nil, nil
	return err
}

type stream struct {
	program *program
	queue   Queue
	// By step, as a Queue takes them.
	hosts [][]byte
	times []time.Duration
}

func (s *stream) Run(span task.Span, host [][]byte, times []time.Duration) error {
	s.program.mu.RLock()
	defer s.program.mu.RUnlock()
	steps := s.program.steps
	switch {
	case !s.program.streams[s]:
		return errClosed
	case !within(span.From, span.To-span.From, len(steps)) || times != nil && len(times) < span.Len():
		return fmt.Errorf("steps %d to %d do not fit a program of %d steps, or %d times", span.From, span.To, len(steps), len(times))
	}
	defer clear(s.hosts[span.From:span.To]) // so as not to keep the caller's buffers alive
	if err := s.bind(span, host); err != nil {
		return err
	}
	var measured []time.Duration
	if times != nil {
		measured = s.times
	}
	for rest := span; rest.Len() > 0; {
		leg := firstSegment(steps, rest)
		if err := s.queue.Run(leg, s.hosts, measured); err != nil {
			return err
		}
		rest.From = leg.To
	}
	copy(times, s.times[span.From:span.To])
	for i := span.From; i < span.To; i++ {
		if steps[i].images == 0 {
			continue
		}
		if err := checkIndices(s.hosts[i], steps[i].images); err != nil {
			return fmt.Errorf("node %q: %w", steps[i].Node, err)
		}
	}
	return nil
}

// bind finds the host's side of each copy.
func (s *stream) bind(span task.Span, host [][]byte) error {
	for i := span.From; i < span.To; i++ {
		switch step := &s.program.steps[i]; {
		case step.images != 0:
			s.hosts[i] = make([]byte, step.Copy.Bytes)
		case step.Copy.Direction != Upload && step.Copy.Direction != Download:
		case !within(int(step.host), 1, len(host)) || !within(step.hostOffset, step.Copy.Bytes, len(host[step.host])):
			return fmt.Errorf("node %q: its transfer reaches outside the host's buffer", step.Node)
		default:
			s.hosts[i] = host[step.host][step.hostOffset:][:step.Copy.Bytes]
		}
	}
	return nil
}

// firstSegment cuts a span ahead of an upload that might read what it has just downloaded.
func firstSegment(steps []Step, span task.Span) task.Span {
	downloaded := false
	for i := span.From; i < span.To; i++ {
		if downloaded && steps[i].Copy.Direction == Upload {
			return task.Span{From: span.From, To: i}
		}
		downloaded = downloaded || steps[i].Copy.Direction == Download
	}
	return span
}

func (s *stream) Close() error {
	s.program.mu.Lock()
	defer s.program.mu.Unlock()
	if !s.program.streams[s] {
		return nil
	}
	delete(s.program.streams, s)
	return s.queue.Close()
}
