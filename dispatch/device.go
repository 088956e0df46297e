package dispatch

import (
	"cmp"
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
)

// bindDevice adds a transfer, a GPU node, or nodes that share a kernel.
func (c *compiler) bindDevice(gr group) error {
	for i := gr.nodes.From; i < gr.nodes.To; i++ {
		n := c.Nodes[i]
		if gr.nodes.Len() > 1 && (n.Plan.Device != graph.CUDA || isTransfer(n) || isView(n)) {
			return errUnfit(n, "it cannot be fused")
		}
		command, err := c.deviceCommand(i)
		if err != nil {
			return err
		}
		if command.Transfer == nil && len(command.Tasks) == 0 {
			continue
		}
		s := c.addCommand(i, command)
		if s.nodes.Len() == 0 {
			s.nodes.From = i
		}
		s.nodes.To = i + 1
		if n.Outputs[0].Device == graph.CPU && c.Shared == nil {
			s.results = append(s.results, c.located(n.Outputs)...)
		}
	}
	return nil
}

// addCommand returns the command's step. Commands that follow each other share one, which a back end may replay as a whole.
func (c *compiler) addCommand(owner int, command backend.Command) *step {
	steps := &c.program.steps
	if len(*steps) == 0 || (*steps)[len(*steps)-1].kind != onDevice {
		*steps = append(*steps, step{kind: onDevice, number: len(c.commands)})
	}
	s := &(*steps)[len(*steps)-1]
	s.owners, c.commands = append(s.owners, owner), append(c.commands, command)
	return s
}

func (c *compiler) deviceCommand(i int) (backend.Command, error) {
	n := c.Nodes[i]
	s := backend.Command{Node: n.Name, Kernel: n.Plan.Kernel}
	if isTransfer(n) {
		if n.Plan.Format.IsHybrid() {
			return s, n.Errorf("a transfer cannot change a format")
		}
		from, to := c.operand(n.Inputs[0]), c.operand(n.Outputs[0])
		if n.Outputs[0].Bytes() > 0 && c.places[n.Outputs[0]].data == nil {
			s.Transfer = &backend.Transfer{From: from.Buffer, To: to.Buffer, FromOffset: from.Offset, ToOffset: to.Offset, Bytes: n.Outputs[0].Bytes()}
		}
		return s, nil
	}
	var err error
	s.Tasks, err = c.tasks(i)
	return s, err
}

func (c *compiler) compileDevice() (backend.Program, error) {
	device, err := backend.Open(c.device)
	if err != nil {
		return nil, err
	}
	program, err := device.Compile(c.commands, c.deviceBytes)
	device.Warn(cmp.Or(c.Logger, notice.Default))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", device.Name(), err)
	}
	return program, nil
}
