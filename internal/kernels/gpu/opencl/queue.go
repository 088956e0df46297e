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
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A queue has a kernel object for each launch, so that arguments are set once, and no two threads share one.
type queue struct {
	owner
	module          *module
	arena           C.handle
	plain, profiled C.handle
	kernels         [][]C.handle // by step and launch
}

func (m *module) NewQueue() (gpu.Queue, error) {
	q := &queue{owner: owner{driver: m.driver}, module: m, kernels: make([][]C.handle, len(m.steps))}
	if err := q.createAll(); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queue) createAll() (err error) {
	if q.arena, err = q.memory(C.clCreateBuffer(q.api, q.context, C.MEM_READ_WRITE, C.size_t(q.module.arenaBytes), nil)); err != nil {
		return fmt.Errorf("%d bytes on %s: %w", q.module.arenaBytes, q.name, err)
	}
	for i, step := range q.module.steps {
		for _, launch := range step.Launches {
			kernel, err := q.createKernel(launch)
			if err != nil {
				return fmt.Errorf("node %q: %w", step.Node, err)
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
	kernel, err := q.acquire(C.clCreateKernel(q.api, q.module.program, name), func(h C.handle) C.result { return C.clReleaseKernel(q.api, h) })
	memories := []C.handle{q.arena, q.arena, q.module.constants}
	if launch.Image != nil {
		memories = append(memories, q.module.texels[launch.Image])
	}
	for i := 0; i < len(memories) && err == nil; i++ {
		err = check(C.clSetKernelArg(q.api, kernel, C.uint32_t(i), C.sizeof_handle, unsafe.Pointer(&memories[i])))
	}
	for i := 0; i < len(launch.Offsets) && err == nil; i++ {
		err = check(C.clSetKernelArg(q.api, kernel, C.uint32_t(len(memories)+i), C.sizeof_uint64_t, unsafe.Pointer(&launch.Offsets[i])))
	}
	return kernel, err
}

// A command is an event that times part of a step.
type command struct {
	step  int
	event *C.handle
}

func (q *queue) Run(span task.Span, hosts [][]byte, times []time.Duration) (err error) {
	commands := q.plain
	if times != nil {
		commands = q.profiled
		clear(times[span.From:span.To])
	}
	var timed []command
	for i := span.From; i < span.To && err == nil; i++ {
		if err = q.enqueue(commands, i, hosts[i], func() *C.handle {
			if times == nil {
				return nil
			}
			timed = append(timed, command{i, new(C.handle)})
			return timed[len(timed)-1].event
		}); err != nil {
			err = fmt.Errorf("node %q: %w", q.module.steps[i].Node, err)
		}
	}
	err = errors.Join(err, check(C.clFinish(q.api, commands)))
	for _, c := range timed {
		if *c.event == 0 {
			continue
		}
		var start, end C.uint64_t
		err = cmp.Or(err,
			check(C.clGetEventProfilingInfo(q.api, *c.event, C.PROFILING_COMMAND_START, C.sizeof_uint64_t, unsafe.Pointer(&start), nil)),
			check(C.clGetEventProfilingInfo(q.api, *c.event, C.PROFILING_COMMAND_END, C.sizeof_uint64_t, unsafe.Pointer(&end), nil)),
			check(C.clReleaseEvent(q.api, *c.event)))
		times[c.step] += time.Duration(end - start)
	}
	return err
}

// enqueue asks event where to leave each command's event. Transfers block, as Go's memory is lent only for a call.
func (q *queue) enqueue(commands C.handle, i int, host []byte, event func() *C.handle) error {
	const blocking = 1
	step := &q.module.steps[i]
	for j, launch := range step.Launches {
		all, group := C.size_t(launch.Groups)*catalog.Threads, C.size_t(catalog.Threads)
		if err := check(C.clEnqueueNDRangeKernel(q.api, commands, q.kernels[i][j], 1, nil, &all, &group, 0, nil, event())); err != nil {
			return err
		}
	}
	from, to, bytes := C.size_t(step.Copy.From), C.size_t(step.Copy.To), C.size_t(step.Copy.Bytes)
	switch step.Copy.Direction {
	case gpu.Upload:
		return check(C.clEnqueueWriteBuffer(q.api, commands, q.arena, blocking, to, bytes, unsafe.Pointer(&host[0]), 0, nil, event()))
	case gpu.Download:
		return check(C.clEnqueueReadBuffer(q.api, commands, q.arena, blocking, from, bytes, unsafe.Pointer(&host[0]), 0, nil, event()))
	case gpu.OnDevice:
		return check(C.clEnqueueCopyBuffer(q.api, commands, q.arena, q.arena, from, to, bytes, 0, nil, event()))
	default:
		return nil
	}
}
