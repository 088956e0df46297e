//go:build cgo && unix

package cuda

// #include "api.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
)

// A transfer is the caller's side of an upload or a download, in the run under way.
type transfer struct {
	buffer []byte
	kind   C.int
	// staging is page-locked memory of the queue's own, through which a pageable buffer passes.
	staging []byte
}

// stagingChunk is how much of an upload is staged at a time, while the chunk before it is on its way.
const stagingChunk = 1 << 20

func addressOf(buffer []byte) C.device_address {
	return C.device_address(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))))
}

// memoryKind returns PAGEABLE_MEMORY, PAGE_LOCKED_MEMORY or DEVICE_MEMORY. Memory that is not all
// of one kind counts as pageable.
func (d *driver) memoryKind(buffer []byte) (C.int, error) {
	var kinds [2]C.int
	for i, address := range [...]C.device_address{addressOf(buffer), addressOf(buffer) + C.device_address(len(buffer)-1)} {
		r := C.memory_kind(d.api, address)
		if err := d.check(r); err != nil {
			return 0, err
		}
		kinds[i] = C.int(r.object)
	}
	if kinds[0] != kinds[1] {
		return C.PAGEABLE_MEMORY, nil
	}
	return kinds[0], nil
}

// prepareTransfer finds out what memory a command's buffer is, and makes room to stage it if it is pageable.
func (q *queue) prepareTransfer(i int, buffer []byte) (err error) {
	if !q.module.commands[i].Copy.Transfers() {
		return nil
	}
	t := &q.transfers[i]
	t.buffer = buffer
	if t.kind, err = q.memoryKind(buffer); err == nil && t.kind == C.PAGEABLE_MEMORY && t.staging == nil {
		t.staging, err = q.allocatePageLocked(len(buffer))
	}
	return err
}

func (q *queue) enqueueTransfer(i int) (err error) {
	c, t := q.module.commands[i].Copy, &q.transfers[i]
	from, to, bytes := q.arena+C.device_address(c.From), q.arena+C.device_address(c.To), C.size_t(c.Bytes)
	switch {
	case !c.Transfers():
		return nil
	case t.kind == C.DEVICE_MEMORY && c.Direction == gpu.Upload:
		return q.check(C.cuMemcpyDtoDAsync_v2(q.api, to, addressOf(t.buffer), bytes, q.stream))
	case t.kind == C.DEVICE_MEMORY:
		return q.check(C.cuMemcpyDtoDAsync_v2(q.api, addressOf(t.buffer), from, bytes, q.stream))
	case t.kind == C.PAGE_LOCKED_MEMORY && c.Direction == gpu.Upload:
		return q.check(C.cuMemcpyHtoDAsync_v2(q.api, to, unsafe.Pointer(&t.buffer[0]), bytes, q.stream))
	case t.kind == C.PAGE_LOCKED_MEMORY:
		return q.check(C.cuMemcpyDtoHAsync_v2(q.api, unsafe.Pointer(&t.buffer[0]), from, bytes, q.stream))
	case c.Direction == gpu.Download:
		return q.check(C.cuMemcpyDtoHAsync_v2(q.api, unsafe.Pointer(&t.staging[0]), from, bytes, q.stream))
	}
	for done := 0; done < c.Bytes && err == nil; done += stagingChunk {
		chunk := copy(t.staging[done:min(done+stagingChunk, c.Bytes)], t.buffer[done:])
		err = q.check(C.cuMemcpyHtoDAsync_v2(q.api, to+C.device_address(done), unsafe.Pointer(&t.staging[done]), C.size_t(chunk), q.stream))
	}
	return err
}

// finishTransfer hands over a download that was staged, and forgets the caller's buffer.
func (q *queue) finishTransfer(i int, succeeded bool) {
	t := &q.transfers[i]
	if succeeded && q.module.commands[i].Copy.Direction == gpu.Download && t.kind == C.PAGEABLE_MEMORY {
		copy(t.buffer, t.staging)
	}
	t.buffer = nil
}

func (o *owner) allocatePageLocked(bytes int) ([]byte, error) {
	var address unsafe.Pointer
	if err := o.acquire(C.cuMemAllocHost_v2(o.api, &address, C.size_t(bytes)), func() C.result { return C.cuMemFreeHost(o.api, address) }); err != nil {
		return nil, fmt.Errorf("%d bytes of page-locked memory: %w", bytes, err)
	}
	return unsafe.Slice((*byte)(address), bytes), nil
}

// Allocate implements backend.Memory.
func (d *driver) Allocate(bytes int, onDevice bool) (buffer []byte, free func() error, err error) {
	o := &owner{driver: d}
	if err := o.setUp(func() (err error) {
		if !onDevice {
			buffer, err = o.allocatePageLocked(bytes)
			return err
		}
		address, err := o.allocate(bytes)
		if err == nil {
			pointer := uintptr(address)
			buffer = unsafe.Slice(*(**byte)(unsafe.Pointer(&pointer)), bytes)
		}
		return err
	}); err != nil {
		return nil, nil, err
	}
	return buffer, o.Close, nil
}

// OnDevice implements backend.Memory.
func (d *driver) OnDevice(buffer []byte) (holds bool, err error) {
	err = d.current(func() error {
		kind, err := d.memoryKind(buffer)
		holds = kind == C.DEVICE_MEMORY
		return err
	})
	return holds, err
}
