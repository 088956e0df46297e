package engine

import (
	"errors"
	"fmt"
	"sync"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/kernels"
)

// converters holds the kernels that bring a program's inputs into their ports' formats. Each is compiled on first use.
type converters struct {
	isa string // as it was asked for the program

	mu      sync.Mutex
	kernels map[conversion]*kernels.Kernel
	closed  bool
}

type conversion struct {
	input int
	from  formats.Format
}

// converted is the inputs of one run, with the memory of those that had to be converted.
type converted struct {
	inputs  []*graph.Tensor
	tensors []graph.Tensor
	buffers [][]byte
}

// conversions is shared by all programs, so that a session's need no buffers of their own.
var conversions = sync.Pool{New: func() any { return new(converted) }}

func (c *converted) release() {
	clear(c.inputs)
	clear(c.tensors)
	conversions.Put(c)
}

// convert checks a run's inputs, and puts them in c in their ports' formats.
func (p *Program) convert(c *converted, inputs []*graph.Tensor) error {
	if len(inputs) != len(p.Graph().Inputs) {
		return graph.InputErrorf("", "got %d inputs, want %d", len(inputs), len(p.Graph().Inputs))
	}
	c.inputs = append(c.inputs[:0], inputs...)
	for len(c.tensors) < len(inputs) {
		c.tensors, c.buffers = append(c.tensors, graph.Tensor{}), append(c.buffers, nil)
	}
	for i, port := range p.Graph().Inputs {
		given, want := inputs[i], port.Value
		if given != nil && given.DeviceAddress != 0 {
			continue
		}
		if err := want.Accepts(given); err != nil {
			return p.advise(inputs, graph.InputErrorf(port.Name, "input %q: %w", port.Name, err))
		}
		if given.Format.For(given.Shape) == want.Format {
			continue
		}
		t := &c.tensors[i]
		// The port's encoding says what belongs in padding lanes.
		*t, c.inputs[i] = graph.Tensor{Type: want.In(given.Format), Data: given.Data}, t
		k := p.converters.kernel(conversion{i, t.Format}, t.Type, want.Format)
		if k == nil {
			*t = *t.To(want.Format)
			continue
		}
		if len(c.buffers[i]) < want.Bytes() {
			c.buffers[i] = raw.Aligned(want.Bytes())
		}
		*t = graph.Tensor{Type: want.Type, Data: c.buffers[i][:want.Bytes()]}
		if err := k.Run(bufferOf(t), bufferOf(given)); errors.Is(err, kernels.ErrClosed) {
			return dispatch.ErrClosed
		} else if err != nil {
			return fmt.Errorf("input %q: %w", port.Name, err)
		}
	}
	return nil
}

// kernel returns nil for a type or a format that no kernel has.
func (c *converters) kernel(key conversion, from graph.Type, to formats.Format) *kernels.Kernel {
	c.mu.Lock()
	defer c.mu.Unlock()
	k, known := c.kernels[key]
	if known || c.closed || len(from.Shape) != 4 || !from.DType.InFloat32() && !from.DType.IsByte() && from.DType != formats.Int32 {
		return k
	}
	machine, _ := host.Describe(graph.CPU, c.isa, notice.Discard) // which has been reported already
	input := kernels.Tensor{Shape: [4]int(from.Shape), Format: from.Format, Encoding: from.Encoding}
	k, _ = kernels.Compile(kernels.Relayout{Input: input, To: to}, kernels.Weights{}, kernels.Options{ISA: machine.ISA})
	if c.kernels == nil {
		c.kernels = map[conversion]*kernels.Kernel{}
	}
	c.kernels[key] = k
	return k
}

func (c *converters) close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.kernels {
		if k != nil {
			err = errors.Join(err, k.Close())
		}
	}
	c.kernels, c.closed = nil, true
	return err
}

func bufferOf(t *graph.Tensor) kernels.Buffer {
	switch t.DType {
	case formats.Float32:
		return kernels.Slice(graph.Elements[float32](t))
	case formats.Float16:
		return kernels.Slice(graph.Elements[uint16](t))
	case formats.Int8:
		return kernels.Slice(graph.Elements[int8](t))
	case formats.Uint8:
		return kernels.Slice(graph.Elements[uint8](t))
	default:
		return kernels.Slice(graph.Elements[int32](t))
	}
}
