//go:build cgo && unix

package opencl

// #include <stdlib.h>
// #include "api.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A queue has a kernel object for each launch, so that arguments are set once, and no two threads share one.
type queue struct {
	owner
	module          *module
	arena           C.handle
	plain, profiled C.handle
	kernels         [][]C.handle // by command and launch
}

func (m *module) NewQueue() (gpu.Queue, error) {
	q := &queue{owner: owner{driver: m.driver}, module: m, kernels: make([][]C.handle, len(m.commands))}
	if err := q.createAll(); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queue) createAll() (err error) {
	if q.arena, err = q.memory(C.clCreateBuffer(q.api, q.context, C.MEM_READ_WRITE, C.size_t(q.module.arenaBytes), nil)); err != nil {
		return fmt.Errorf("%d bytes on %s: %w", q.module.arenaBytes, q.name, err)
	}
	for i, command := range q.module.commands {
		for _, launch := range command.Launches {
			kernel, err := q.createKernel(launch)
			if err != nil {
				return fmt.Errorf("node %q: %w", command.Node, err)
			}
			q.kernels[i] = append(q.kernels[i], kernel)
		}
	}
	release := func(h C.handle) C.result { return C.clReleaseCommandQueue(q.api, h) }
	if q.plain, err = q.acquire(C.clCreateCommandQueue(q.api, q.context, q.device, 0), release); err != nil {
		return err
	}
	q.profiled, err = q.acquire(C.clCreateCommandQueue(q.api, q.context, q.device, C.QUEUE_PROFILING_ENABLE), release)
	return err
}

func (q *queue) createKernel(launch gpu.Launch) (C.handle, error) {
	name := C.CString(launch.Kernel)
	defer C.free(unsafe.Pointer(name))
	kernel, err := q.acquire(C.clCreateKernel(q.api, q.module.codes[launch.Kernel].(*code).program, name), func(h C.handle) C.result { return C.clReleaseKernel(q.api, h) })
	set := func(i int, size C.size_t, value unsafe.Pointer) {
		if err == nil {
			err = check(C.clSetKernelArg(q.api, kernel, C.uint32_t(i), size, value))
		}
	}
	set(0, C.sizeof_handle, unsafe.Pointer(new(q.arena)))
	set(1, C.sizeof_handle, unsafe.Pointer(new(q.arena)))
	for i, a := range launch.Arguments {
		if a.IsConstant {
			set(2+i, C.sizeof_handle, unsafe.Pointer(new(q.module.constants[a.Number].(*buffer).handle)))
		} else {
			set(2+i, C.sizeof_uint64_t, unsafe.Pointer(new(a.Number)))
		}
	}
	return kernel, err
}

// An event times one launch or copy of a command.
type event struct {
	command int
	handle  *C.handle
}

func (q *queue) Run(span task.Span, hosts [][]byte, t gpu.Timing) (err error) {
	queue, timed := q.plain, t.Commands != nil || t.Kernels != nil
	if timed {
		queue = q.profiled
	}
	var events []event
	for i := span.From; i < span.To && err == nil; i++ {
		if err = q.enqueue(queue, i, hosts[i], func() *C.handle {
			if !timed {
				return nil
			}
			events = append(events, event{i, new(C.handle)})
			return events[len(events)-1].handle
		}); err != nil {
			err = fmt.Errorf("node %q: %w", q.module.commands[i].Node, err)
		}
	}
	if t.Commands != nil {
		clear(t.Commands[span.From:span.To])
	}
	return errors.Join(err, check(C.clFinish(q.api, queue)), q.addTimes(events, t))
}

// addTimes reads and releases events. The time of kernels that follow each other includes the gaps between them.
func (q *queue) addTimes(events []event, t gpu.Timing) (err error) {
	var lastKernel C.uint64_t
	for _, e := range events {
		if *e.handle == 0 {
			continue
		}
		var start, end C.uint64_t
		err = cmp.Or(err,
			check(C.clGetEventProfilingInfo(q.api, *e.handle, C.PROFILING_COMMAND_START, C.sizeof_uint64_t, unsafe.Pointer(&start), nil)),
			check(C.clGetEventProfilingInfo(q.api, *e.handle, C.PROFILING_COMMAND_END, C.sizeof_uint64_t, unsafe.Pointer(&end), nil)),
			check(C.clReleaseEvent(q.api, *e.handle)))
		command := &q.module.commands[e.command]
		switch {
		case t.Commands != nil:
			t.Commands[e.command] += time.Duration(end - start)
		case command.Copy.Transfers() && len(command.Launches) == 0:
			lastKernel = 0
		default:
			*t.Kernels += time.Duration(end - cmp.Or(lastKernel, start))
			lastKernel = end
		}
	}
	return err
}

// blocking is set for every transfer, as Go's memory is lent only for a call.
const blocking = 1

// enqueue asks event where to leave the event of each launch and copy.
func (q *queue) enqueue(queue C.handle, i int, host []byte, event func() *C.handle) error {
	command := &q.module.commands[i]
	for j, launch := range command.Launches {
		all, group := C.size_t(launch.Groups*launch.Threads), C.size_t(launch.Threads)
		if err := check(C.clEnqueueNDRangeKernel(q.api, queue, q.kernels[i][j], 1, nil, &all, &group, 0, nil, event())); err != nil {
			return err
		}
	}
	from, to, bytes := C.size_t(command.Copy.From), C.size_t(command.Copy.To), C.size_t(command.Copy.Bytes)
	switch command.Copy.Direction {
	case gpu.Upload:
		return check(C.clEnqueueWriteBuffer(q.api, queue, q.arena, blocking, to, bytes, unsafe.Pointer(&host[0]), 0, nil, event()))
	case gpu.Download:
		return check(C.clEnqueueReadBuffer(q.api, queue, q.arena, blocking, from, bytes, unsafe.Pointer(&host[0]), 0, nil, event()))
	case gpu.OnDevice:
		return check(C.clEnqueueCopyBuffer(q.api, queue, q.arena, q.arena, from, to, bytes, 0, nil, event()))
	default:
		return nil
	}
}
