package dispatch

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A port on a GPU has its value in the device's arena, as replayed launches need fixed addresses.
// A run copies it from or to the caller's tensor, within the device if that tensor lies there too.

// noNode owns the commands that serve a port.
const noNode = -1

func (c *compiler) bindDeviceInputs(g *graph.Graph) {
	for i, port := range g.Inputs {
		v := port.Value
		if v.Device != graph.CPU && v.Bytes() > 0 {
			c.addCommand(noNode, backend.Command{Node: port.Name, Transfer: &backend.Transfer{
				From: firstPort + task.Buffer(i), ToOffset: c.operand(v).Offset, Bytes: v.Bytes(),
			}})
		}
	}
}

func (c *compiler) bindDeviceOutput(port graph.Port, to task.Buffer) {
	from, bytes := c.operand(port.Value), port.Value.Bytes()
	if from.Data != nil { // a constant, which a transfer cannot reach
		source := task.Dense(formats.Uint8, task.Index{1, 1, 1, bytes}, formats.NCHW)
		target := source
		source.Data, source.Offset, target.Offset = from.Data, from.Offset, c.deviceBytes
		knobs := catalog.Knobs{Channels: catalog.AccessBytes, Columns: 1, Rows: 1, Slices: 1}
		kernel := catalog.Kernel{Family: catalog.Copy, DType: formats.Uint8, API: catalog.API(c.device), Knobs: knobs}
		c.addCommand(noNode, backend.Command{Node: port.Name, Kernel: kernel.String(), Tasks: []task.Task{task.Relayout(source, target)}})
		from.Offset, c.deviceBytes = c.deviceBytes, c.deviceBytes+bytes
	}
	c.addCommand(noNode, backend.Command{Node: port.Name, Transfer: &backend.Transfer{FromOffset: from.Offset, To: to, Bytes: bytes}})
}

// bufferOf returns a tensor's memory. Only the back end may touch that of a tensor on a device.
func bufferOf(t *graph.Tensor) []byte {
	if t.DeviceAddress == 0 {
		return t.Data
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&t.DeviceAddress)), t.Bytes())
}

// checkOnDevice is Value.Accepts for a tensor that says it lies on a device.
func checkOnDevice(v *graph.Value, t *graph.Tensor) error {
	if v.Device != graph.CUDA {
		return fmt.Errorf("it lies in CUDA memory, but its port is on %s: plan with the port on %s", v.Device, graph.CUDA)
	}
	if t.DType != v.DType || !t.Shape.Equal(v.Shape) {
		return fmt.Errorf("it is %v %v, want %v %v", t.DType, t.Shape, v.DType, v.Shape)
	}
	if err := t.Type.Validate(); err != nil {
		return err
	}
	memory, err := backend.OpenMemory(v.Device)
	if err != nil || t.Bytes() == 0 {
		return err
	}
	holds, err := memory.OnDevice(bufferOf(t))
	if err == nil && !holds {
		err = errors.New("its address and size are not within the device's memory")
	}
	return err
}
