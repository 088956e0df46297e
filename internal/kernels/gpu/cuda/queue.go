//go:build cgo && unix

package cuda

// #include "api.h"
import "C"

import (
	"errors"
	"fmt"
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A queue replays the commands between two transfers as a CUDA graph. Transfers stay outside the
// graphs, as the caller's addresses change from run to run.
type queue struct {
	owner
	module    *module
	stream    C.handle
	arena     C.device_address
	transfers []transfer // by command
	graphs    map[task.Span]C.handle
	// events are those of a timed run, which has recorded so many of them.
	events   []C.handle
	recorded int
}

func (m *module) NewQueue() (gpu.Queue, error) {
	q := &queue{owner: owner{driver: m.driver}, module: m, transfers: make([]transfer, len(m.commands)), graphs: map[task.Span]C.handle{}}
	if err := q.setUp(q.allocateAll); err != nil {
		return nil, err
	}
	return q, nil
}

func (q *queue) allocateAll() (err error) {
	if q.arena, err = q.allocate(q.module.arenaBytes); err != nil {
		return err
	}
	var stream C.handle
	err = q.acquire(C.cuStreamCreate(q.api, &stream, C.STREAM_NON_BLOCKING), func() C.result { return C.cuStreamDestroy_v2(q.api, stream) })
	q.stream = stream
	return err
}

func (q *queue) Run(span task.Span, hosts [][]byte, t gpu.Timing) error {
	return q.current(func() (err error) {
		for i := span.From; i < span.To && err == nil; i++ {
			err = q.prepareTransfer(i, hosts[i])
		}
		if err != nil {
			return err
		}
		q.recorded = 0
		if t.Commands != nil {
			err = q.measure(span, t.Commands)
		} else {
			err = q.replayAll(span, t.Kernels)
		}
		for i := span.From; i < span.To; i++ {
			q.finishTransfer(i, err == nil)
		}
		return err
	})
}

// wait lets the stream finish even after a failure, so that nothing is left to touch its memory.
func (q *queue) wait(err error) error {
	return errors.Join(err, q.check(C.cuStreamSynchronize(q.api, q.stream)))
}

// replayAll runs a span, and adds the time of its graphs to elapsed if that is not nil.
func (q *queue) replayAll(span task.Span, elapsed *time.Duration) (err error) {
	for i, first := span.From, span.From; i < span.To && err == nil; i++ {
		command := &q.module.commands[i]
		if !command.Copy.Transfers() && i+1 < span.To {
			continue
		}
		graph := task.Span{From: first, To: i + 1}
		if command.Copy.Transfers() && len(command.Launches) == 0 {
			graph.To = i
		}
		first = i + 1
		if graph.Len() > 0 {
			err = q.replay(graph, elapsed != nil)
		}
		if err == nil {
			err = q.enqueueTransfer(i)
		}
	}
	err = q.wait(err)
	for i := 0; i < q.recorded && err == nil; i += 2 {
		var d time.Duration
		d, err = q.sinceEvent(i)
		*elapsed += d
	}
	return err
}

func (q *queue) replay(span task.Span, timed bool) error {
	if _, ok := q.graphs[span]; !ok {
		if err := q.capture(span); err != nil {
			return err
		}
	}
	if timed {
		return errors.Join(q.record(), q.check(C.cuGraphLaunch(q.api, q.graphs[span], q.stream)), q.record())
	}
	return q.check(C.cuGraphLaunch(q.api, q.graphs[span], q.stream))
}

func (q *queue) capture(span task.Span) (err error) {
	if err := q.check(C.cuStreamBeginCapture_v2(q.api, q.stream, C.CAPTURE_THREAD_LOCAL)); err != nil {
		return err
	}
	for i, afterKernel := span.From, false; i < span.To && err == nil; i++ {
		afterKernel, err = q.enqueue(i, afterKernel)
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

// measure runs the commands one by one, with an event between each and the next.
func (q *queue) measure(span task.Span, times []time.Duration) error {
	err := q.record()
	for i := span.From; i < span.To && err == nil; i++ {
		if _, err = q.enqueue(i, false); err == nil {
			err = errors.Join(q.enqueueTransfer(i), q.record())
		}
	}
	err = q.wait(err)
	for i := 0; i < span.Len() && err == nil; i++ {
		times[span.From+i], err = q.sinceEvent(i)
	}
	return err
}

// record puts the next event on the stream.
func (q *queue) record() error {
	if q.recorded == len(q.events) {
		var event C.handle
		if err := q.acquire(C.cuEventCreate(q.api, &event, 0), func() C.result { return C.cuEventDestroy_v2(q.api, event) }); err != nil {
			return err
		}
		q.events = append(q.events, event)
	}
	q.recorded++
	return q.check(C.cuEventRecord(q.api, q.events[q.recorded-1], q.stream))
}

// sinceEvent returns the time from event i to the next.
func (q *queue) sinceEvent(i int) (time.Duration, error) {
	var milliseconds C.float
	err := q.check(C.cuEventElapsedTime(q.api, &milliseconds, q.events[i], q.events[i+1]))
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

// enqueue puts a command's launches, or its copy within the arena, on the stream. It is told, and
// reports, whether the last thing there is a kernel: a launch can overlap nothing else.
func (q *queue) enqueue(i int, afterKernel bool) (bool, error) {
	command := &q.module.commands[i]
	for _, launch := range command.Launches {
		arguments := []uint64{uint64(q.arena), uint64(q.arena)}
		for _, a := range launch.Arguments {
			if a.IsConstant {
				a.Number = uint64(q.module.constants[a.Number].(*buffer).address)
			}
			arguments = append(arguments, a.Number)
		}
		if err := q.check(C.launch(q.api, q.module.functions[launch.Kernel], C.uint(launch.Groups), C.uint(launch.Threads), C.uint(launch.SharedBytes),
			C.bool(q.module.overlap && afterKernel), q.stream, (*C.uint64_t)(&arguments[0]), C.int(len(arguments)))); err != nil {
			return false, fmt.Errorf("node %q: %w", command.Node, err)
		}
		afterKernel = true
	}
	c := command.Copy
	if c.Direction == gpu.OnDevice {
		return false, q.check(C.cuMemcpyDtoDAsync_v2(q.api, q.arena+C.device_address(c.To), q.arena+C.device_address(c.From), C.size_t(c.Bytes), q.stream))
	}
	return afterKernel, nil
}
