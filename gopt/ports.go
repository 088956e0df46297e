package gopt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// Buffer says how and where the caller holds an input or an output. An empty field leaves the graph's own.
type Buffer struct {
	// Format may be formats.Any.
	Format formats.Format
	Device graph.Device
}

// applyPorts changes the ports of a graph that has no plan. A name stands for an input, an output or both.
func applyPorts(g *graph.Graph, buffers map[string]Buffer) error {
	if len(buffers) == 0 {
		return nil
	}
	ports := map[string][]*graph.Port{}
	for _, side := range [][]graph.Port{g.Inputs, g.Outputs} {
		for i := range side {
			ports[side[i].Name] = append(ports[side[i].Name], &side[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(buffers)) {
		if ports[name] == nil {
			return suggest.Unknown("port", name, slices.Sorted(maps.Keys(ports)))
		}
		for _, port := range ports[name] {
			if err := buffers[name].apply(port); err != nil {
				return fmt.Errorf("port %q: %w", name, err)
			}
		}
	}
	return nil
}

func (b Buffer) apply(port *graph.Port) (err error) {
	if b.Format != "" && b.Format != formats.Any && b.Format != formats.NCHW {
		if b.Format, err = checkFormat(b.Format); err != nil {
			return err
		}
		shape := port.Value.Shape
		if len(shape) != b.Format.Rank() {
			return fmt.Errorf("it is %v, but %s is for tensors of rank %d", shape, b.Format, b.Format.Rank())
		}
	}
	port.Format, port.Device = cmp.Or(b.Format, port.Format), cmp.Or(b.Device, port.Device)
	if port.Device == graph.CPU {
		port.Device = ""
	}
	return nil
}
