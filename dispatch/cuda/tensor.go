package cuda

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
)

// NewPageLockedTensor returns a tensor of zeros in page-locked host memory. The GPU reads and writes
// that directly, so a run skips the copy through a staging buffer. The garbage collector does not
// release it: call free once no run uses it, and do not touch its Data after that.
func NewPageLockedTensor(t graph.Type) (tensor *graph.Tensor, free func() error, err error) {
	defer panics.Catch(&err)
	buffer, free, err := allocate(t, false)
	if err != nil {
		return nil, nil, err
	}
	tensor = graph.NewTensor(t)
	tensor.Data = buffer[:copy(buffer, tensor.Data)]
	return tensor, free, nil
}

// NewDeviceTensor returns a tensor in the GPU's memory, for a port that was planned on the device.
// Its elements are not set. It lets one program's output be another's input without leaving the GPU.
// For CUDA memory of your own, set [graph.Tensor]'s DeviceAddress instead.
func NewDeviceTensor(t graph.Type) (tensor *graph.Tensor, free func() error, err error) {
	defer panics.Catch(&err)
	buffer, free, err := allocate(t, true)
	if err != nil {
		return nil, nil, err
	}
	return &graph.Tensor{Type: t.In(t.Format), DeviceAddress: uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))}, free, nil
}

func allocate(t graph.Type, onDevice bool) ([]byte, func() error, error) {
	if err := t.Validate(); err != nil {
		return nil, nil, err
	}
	memory, err := backend.OpenMemory(graph.CUDA)
	if err != nil {
		return nil, nil, err
	}
	return memory.Allocate(max(t.Bytes(), 1), onDevice)
}
