package kernels

import (
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

type gpuCode struct {
	variant  string
	program  backend.Program
	commands int
}

func compileGPU(s profiles.Site, variant string) (code, error) {
	device, err := backend.Open(s.Device)
	if err != nil {
		return nil, err
	}
	commands, arenaBytes := commandsOf(s, variant)
	program, err := device.Compile(commands, arenaBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", device.Name(), err)
	}
	return &gpuCode{variant, program, len(commands)}, nil
}

// commandsOf returns the uploads, the kernel and the download, and the device memory that they take.
func commandsOf(s profiles.Site, variant string) (commands []backend.Command, arenaBytes int) {
	const alignment = 256
	place := func(t graph.Type) lower.Operand {
		o := lower.Whole(t, backend.Arena)
		o.Offset, arenaBytes = arenaBytes, arenaBytes+task.RoundUp(t.Bytes(), alignment)
		return o
	}
	var in []lower.Operand
	for i, t := range s.In {
		in = append(in, place(t))
		upload := &backend.Transfer{From: firstInput + task.Buffer(i), To: backend.Arena, ToOffset: in[i].Offset, Bytes: t.Bytes()}
		commands = append(commands, backend.Command{Node: fmt.Sprint("input ", i), Transfer: upload})
	}
	out := place(s.Out[0])
	tasks, _ := lower.Tasks(s.Op, in, out) // it has variants, so it has tasks
	download := &backend.Transfer{From: backend.Arena, FromOffset: out.Offset, To: outputBuffer, Bytes: s.Out[0].Bytes()}
	return append(commands, backend.Command{Node: s.Op.Kind(), Kernel: variant, Tasks: tasks}, backend.Command{Node: "output", Transfer: download}), arenaBytes
}

func (c *gpuCode) newRun(inputs int) (r *run, err error) {
	r = newRun(1, inputs)
	r.stream, err = c.program.NewStream()
	return r, err
}

func (c *gpuCode) run(r *run) error {
	return r.stream.Run(task.Span{To: c.commands}, r.buffers[0], nil)
}

func (c *gpuCode) setWeights(s profiles.Site) error {
	commands, _ := commandsOf(s, c.variant)
	return c.program.SetConstants(commands)
}

func (c *gpuCode) close() error { return c.program.Close() }
