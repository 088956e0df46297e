package gpu

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

var errClosed = errors.New("the GPU program is closed")

type program struct {
	*outline

	// Runs hold mu for reading, so that closing and uploading wait for them.
	mu        sync.RWMutex
	module    Module
	resources Resources
	streams   map[*stream]bool // the open ones
}

func (p *program) SetConstants(commands []backend.Command) error {
	plan, err := Link(p.Target, commands, p.ArenaBytes)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(plan.outline(), p.outline) {
		return errors.New("the new constants need other kernels than those that were compiled")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.module == nil {
		return errClosed
	}
	return p.module.Upload(plan)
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
	s := &stream{program: p, queue: queue, hosts: make([][]byte, len(p.Commands)), times: make([]time.Duration, len(p.Commands))}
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
	return errors.Join(err, p.resources.Release())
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
	commands := s.program.Commands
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
		command := &s.program.Commands[i]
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
