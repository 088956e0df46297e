//go:build cgo && unix

package cuda

// #include "api.h"
import "C"

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A queue replays each span of steps as a CUDA graph, transfers included. A graph needs addresses
// that never change, so transfers pass through page-locked memory of the queue's own.
type queue struct {
	owner
	module *module
	stream C.handle
	arena  C.device_address
	staged [][]byte // by step
	graphs map[task.Span]C.handle
	events []C.handle // those around the steps of a timed run
}

func (m *module) NewQueue() (gpu.Queue, error) {
	q := &queue{owner: owner{driver: m.driver}, module: m, staged: make([][]byte, len(m.steps)), graphs: map[task.Span]C.handle{}}
	if err := q.setUp(q.allocateAll); err != nil {
		return nil, err
	}
	return q, nil
}

func (q *queue) allocateAll() (err error) {
	if q.arena, err = q.allocate(q.module.arenaBytes); err != nil {
		return err
	}
	for i, step := range q.module.steps {
		if d := step.Copy.Direction; d != gpu.Upload && d != gpu.Download {
			continue
		}
		var locked unsafe.Pointer
		if err := q.acquire(C.cuMemAllocHost_v2(q.api, &locked, C.size_t(step.Copy.Bytes)), func() C.result { return C.cuMemFreeHost(q.api, locked) }); err != nil {
			return err
		}
		q.staged[i] = unsafe.Slice((*byte)(locked), step.Copy.Bytes)
	}
	var stream C.handle
	err = q.acquire(C.cuStreamCreate(q.api, &stream, C.STREAM_NON_BLOCKING), func() C.result { return C.cuStreamDestroy_v2(q.api, stream) })
	q.stream = stream
	return err
}

func (q *queue) Run(span task.Span, hosts [][]byte, times []time.Duration) error {
	q.stage(span, gpu.Upload, q.staged, hosts)
	if err := q.current(func() error {
		if times != nil {
			return q.measure(span, times)
		}
		return q.wait(q.replay(span))
	}); err != nil {
		return err
	}
	q.stage(span, gpu.Download, hosts, q.staged)
	return nil
}

func (q *queue) stage(span task.Span, d gpu.Direction, to, from [][]byte) {
	for i := span.From; i < span.To; i++ {
		if q.module.steps[i].Copy.Direction == d {
			copy(to[i], from[i])
		}
	}
}

// wait lets the stream finish even after a failure, so that nothing is left to touch its memory.
func (q *queue) wait(err error) error {
	return errors.Join(err, q.check(C.cuStreamSynchronize(q.api, q.stream)))
}

func (q *queue) replay(span task.Span) error {
	if _, captured := q.graphs[span]; !captured {
		if err := q.capture(span); err != nil {
			return err
		}
	}
	return q.check(C.cuGraphLaunch(q.api, q.graphs[span], q.stream))
}

func (q *queue) capture(span task.Span) (err error) {
	if err := q.check(C.cuStreamBeginCapture_v2(q.api, q.stream, C.CAPTURE_THREAD_LOCAL)); err != nil {
		return err
	}
	for i := span.From; i < span.To && err == nil; i++ {
		err = q.enqueue(i)
	}
	var graph, executable C.handle
	if failure := q.check(C.cuStreamEndCapture(q.api, q.stream, &graph)); failure != nil {
		return errors.Join(err, failure)
	}
	if err == nil {
		err = q.acquire(C.cuGraphInstantiateWithFlags(q.api, &executable, graph, 0), func() C.result { return C.cuGraphExecDestroy(q.api, executable) })
	}
	if err == nil {
		q.graphs[span] = executable
	}
	return errors.Join(err, q.check(C.cuGraphDestroy(q.api, graph)))
}

// measure runs the steps one by one, with an event between each and the next.
func (q *queue) measure(span task.Span, times []time.Duration) error {
	for len(q.events) <= span.Len() {
		var event C.handle
		if err := q.acquire(C.cuEventCreate(q.api, &event, 0), func() C.result { return C.cuEventDestroy_v2(q.api, event) }); err != nil {
			return err
		}
		q.events = append(q.events, event)
	}
	err := q.check(C.cuEventRecord(q.api, q.events[0], q.stream))
	for i := 0; i < span.Len() && err == nil; i++ {
		if err = q.enqueue(span.From + i); err == nil {
			err = q.check(C.cuEventRecord(q.api, q.events[i+1], q.stream))
		}
	}
	err = q.wait(err)
	for i := 0; i < span.Len() && err == nil; i++ {
		var milliseconds C.float
		err = q.check(C.cuEventElapsedTime(q.api, &milliseconds, q.events[i], q.events[i+1]))
		times[span.From+i] = time.Duration(float64(milliseconds) * float64(time.Millisecond))
	}
	return err
}

func (q *queue) enqueue(i int) error {
	step := &q.module.steps[i]
	for _, launch := range step.Launches {
		arguments := append([]uint64{uint64(q.arena), uint64(q.arena), uint64(q.module.constants)}, launch.Offsets...)
		if err := q.check(C.launch(q.api, q.module.functions[launch.Kernel], C.uint(launch.Groups), catalog.Threads, q.stream,
			(*C.uint64_t)(&arguments[0]), C.int(len(arguments)))); err != nil {
			return fmt.Errorf("node %q: %w", step.Node, err)
		}
	}
	from, to, bytes := q.arena+C.device_address(step.Copy.From), q.arena+C.device_address(step.Copy.To), C.size_t(step.Copy.Bytes)
	switch staged := unsafe.Pointer(unsafe.SliceData(q.staged[i])); step.Copy.Direction {
	case gpu.Upload:
		return q.check(C.cuMemcpyHtoDAsync_v2(q.api, to, staged, bytes, q.stream))
	case gpu.Download:
		return q.check(C.cuMemcpyDtoHAsync_v2(q.api, staged, from, bytes, q.stream))
	case gpu.OnDevice:
		return q.check(C.cuMemcpyDtoDAsync_v2(q.api, to, from, bytes, q.stream))
	default:
		return nil
	}
}
