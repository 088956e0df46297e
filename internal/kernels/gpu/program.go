package gpu

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

var errClosed = errors.New("the GPU program is closed")

type program struct {
	device     *Device
	target     Target
	arenaBytes int
	build      *build

	// Runs hold mu for reading, so that closing and uploading wait for them.
	mu        sync.RWMutex
	commands  []Command
	module    Module
	constants Resources
	streams   map[*stream]bool // the open ones
}

// SetConstants makes a new module and new queues, since other programs may read the constants that it had.
func (p *program) SetConstants(commands []backend.Command) error {
	plan, err := Link(p.target, commands, p.arenaBytes)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.module == nil:
		return errClosed
	case len(plan.Commands) != len(p.commands) || slices.ContainsFunc(plan.Kernels, func(k Kernel) bool { return p.build.code[k.Name] == nil }):
		return errors.New("the new constants need other kernels than those that were compiled")
	}
	module, constants, err := p.device.newModule(plan, p.build.code)
	if err != nil {
		return err
	}
	for s := range p.streams {
		var failure error
		err = errors.Join(err, s.queue.Close())
		if s.queue, failure = module.NewQueue(); failure != nil {
			err = errors.Join(err, failure)
			delete(p.streams, s)
		}
	}
	err = errors.Join(err, p.constants.Release())
	p.commands, p.module, p.constants = plan.Commands, module, constants
	return err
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
	s := &stream{program: p, queue: queue, hosts: make([][]byte, len(p.commands)), times: make([]time.Duration, len(p.commands))}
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
	p.module, p.streams = nil, nil
	return errors.Join(err, p.constants.Release(), p.build.loaded.Release())
}

type stream struct {
	program *program
	queue   Queue
	// By command, as a Queue takes them.
	hosts [][]byte
	times []time.Duration
}

func (s *stream) Run(span task.Span, host [][]byte, times []time.Duration) error {
	if times == nil {
		return s.run(span, host, Timing{})
	}
	if len(times) < span.Len() {
		return fmt.Errorf("%d times are too few for %d commands", len(times), span.Len())
	}
	if err := s.run(span, host, Timing{Commands: s.times}); err != nil {
		return err
	}
	copy(times, s.times[span.From:span.To])
	return nil
}

func (s *stream) TimeKernels(span task.Span, host [][]byte) (elapsed time.Duration, err error) {
	err = s.run(span, host, Timing{Kernels: &elapsed})
	return elapsed, err
}

func (s *stream) run(span task.Span, host [][]byte, timing Timing) error {
	s.program.mu.RLock()
	defer s.program.mu.RUnlock()
	commands := s.program.commands
	switch {
	case !s.program.streams[s]:
		return errClosed
	case !within(span.From, span.To-span.From, len(commands)):
		return fmt.Errorf("commands %d to %d do not fit a program of %d commands", span.From, span.To, len(commands))
	}
	defer clear(s.hosts[span.From:span.To]) // so as not to keep the caller's buffers alive
	if err := s.bind(span, host); err != nil {
		return err
	}
	for rest := span; rest.Len() > 0; {
		segment := firstSegment(commands, rest)
		if err := s.queue.Run(segment, s.hosts, timing); err != nil {
			return err
		}
		rest.From = segment.To
	}
	for i := span.From; i < span.To; i++ {
		if commands[i].images == 0 {
			continue
		}
		if err := checkIndices(s.hosts[i], commands[i].images); err != nil {
			return fmt.Errorf("node %q: %w", commands[i].Node, err)
		}
	}
	return nil
}

// bind finds the host's side of each copy.
func (s *stream) bind(span task.Span, host [][]byte) error {
	for i := span.From; i < span.To; i++ {
		command := &s.program.commands[i]
		switch {
		case command.images != 0:
			s.hosts[i] = make([]byte, command.Copy.Bytes)
		case !command.Copy.Transfers():
		case !within(int(command.host), 1, len(host)) || !within(command.hostOffset, command.Copy.Bytes, len(host[command.host])):
			return fmt.Errorf("node %q: its transfer reaches outside the host's buffer", command.Node)
		default:
			s.hosts[i] = host[command.host][command.hostOffset:][:command.Copy.Bytes]
		}
	}
	return nil
}

// firstSegment cuts a span ahead of an upload that might read what it has just downloaded.
func firstSegment(commands []Command, span task.Span) task.Span {
	downloaded := false
	for i := span.From; i < span.To; i++ {
		if downloaded && commands[i].Copy.Direction == Upload {
			return task.Span{From: span.From, To: i}
		}
		downloaded = downloaded || commands[i].Copy.Direction == Download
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
