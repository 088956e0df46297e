package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/layoutopt/layoutopt/graph"
)

func (p *Program) check(in, out []*graph.Tensor) error {
	if len(in) != len(p.graph.Inputs) {
		return graph.InputErrorf("", "got %d inputs, want %d", len(in), len(p.graph.Inputs))
	}
	for i, port := range p.graph.Inputs {
		if err := checkPorts("input", p.graph.Inputs[i:i+1], in[i:i+1]); err != nil {
			return &graph.InputError{Input: port.Name, Err: err}
		}
	}
	return checkPorts("output", p.graph.Outputs, out)
}

func checkPorts(side string, ports []graph.Port, tensors []*graph.Tensor) error {
	if len(tensors) != len(ports) {
		return fmt.Errorf("got %d %ss, want %d", len(tensors), side, len(ports))
	}
	for i, port := range ports {
		t, v := tensors[i], port.Value
		if t != nil && t.Data == nil && t.DeviceAddress == 0 && !v.Dynamic && v.Bytes() > 0 && side == "output" {
			return fmt.Errorf("output %q has no buffer: it needs %d bytes, which the system may have refused", port.Name, v.Bytes())
		}
		accepts := (*graph.Value).Accepts
		if t != nil && t.DeviceAddress != 0 {
			accepts = checkOnDevice
		}
		if err := accepts(v, t); err != nil {
			return fmt.Errorf("%s %q: %w", side, port.Name, err)
		}
		if t.Format.For(t.Shape) != v.Format {
			return fmt.Errorf("%s %q: it is in %s, want %s", side, port.Name, t.Format.For(t.Shape), v.Format)
		}
	}
	return nil
}

// addressRange is the memory of a caller's tensor. output is its number, or -1 for an input.
type addressRange struct {
	from, to uintptr
	output   int
}

// checkOverlaps refuses an output that shares memory with another tensor. Inputs may overlap each other.
func (r *run) checkOverlaps(in, out []*graph.Tensor) error {
	r.ranges = r.ranges[:0]
	add := func(data []byte, output int) {
		from := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
		if len(data) > 0 {
			r.ranges = append(r.ranges, addressRange{from, from + uintptr(len(data)), output})
		}
	}
	for _, t := range in {
		add(bufferOf(t), -1)
	}
	for i, t := range out {
		add(bufferOf(t), i)
	}
	slices.SortFunc(r.ranges, func(a, b addressRange) int { return cmp.Compare(a.from, b.from) })
	furthest := addressRange{output: -1}
	for _, next := range r.ranges {
		output := max(furthest.output, next.output)
		if next.from < furthest.to && output >= 0 {
			return fmt.Errorf("output %q shares memory with another tensor", r.graph.Outputs[output].Name)
		}
		if next.to > furthest.to {
			furthest = next
		}
	}
	return nil
}
