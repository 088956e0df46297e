package export

import (
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// The kernels that every machine has, as in package profiles.
const (
	viewKernel      = "view"
	referenceKernel = "reference"
)

// withPhysicalPorts returns g as it is to be read back: with ports of the shapes that the file gives
// them, and nodes between those and the plan's own values. So many nodes come ahead of g's.
func withPhysicalPorts(g *graph.Graph) (_ *graph.Graph, ahead int) {
	g = g.Clone()
	own := g.Nodes
	g.Nodes = nil
	for i, port := range g.Inputs {
		v := port.Value
		if v.Format == formats.NCHW {
			continue
		}
		buffer := &graph.Value{Name: v.Name + "@buffer", Type: v.Reshaped(physicalShape(v.Type)...), Device: v.Device}
		last := (&adapter{Graph: g, value: buffer}).unpack(v.Type).Producer
		last.Outputs[0], v.Producer = v, last
		g.Inputs[i].Value, g.Inputs[i].Format = buffer, formats.NCHW
	}
	ahead, g.Nodes = len(g.Nodes), append(g.Nodes, own...)
	for i, port := range g.Outputs {
		v := port.Value
		if v.Format != formats.NCHW {
			g.Outputs[i].Value, g.Outputs[i].Format = (&adapter{Graph: g, value: v}).pack(), formats.NCHW
		}
	}
	return g, ahead
}

// An adapter appends planned nodes, each of which reads the one before.
type adapter struct {
	*graph.Graph
	value *graph.Value
}

func (a *adapter) add(op graph.Op, kernel string, to formats.Format) *graph.Value {
	x := a.value
	n := bail.Must(a.Add("port@"+strconv.Itoa(len(a.Nodes)), op, x))
	n.Plan = graph.Plan{Format: formats.OprFormat{In: x.Format, Out: to}, Device: x.Device, Kernel: kernel}
	a.value = n.Outputs[0]
	a.value.Format, a.value.Device = to, x.Device
	return a.value
}

// unpack and pack are as the scope's. For a format that only orders the axes, a view does it all.
func (a *adapter) unpack(t graph.Type) *graph.Value {
	if _, ok := axes.Of(t); ok {
		return a.add(opr.Transpose{Perm: gathering(t)}, viewKernel, t.Format)
	}
	rank := len(t.Shape)
	a.add(opr.Transpose{Perm: gathering(t)}, referenceKernel, formats.NCHW)
	a.add(opr.Reshape{Shape: t.Format.Padded(t.Shape)}, referenceKernel, formats.NCHW)
	a.add(opr.Slice{Start: make([]int, rank), Step: slices.Repeat([]int{1}, rank), Size: t.Shape}, referenceKernel, formats.NCHW)
	return a.add(opr.Relayout{}, referenceKernel, t.Format)
}

func (a *adapter) pack() *graph.Value {
	t := a.value.Type
	perm := gathering(t)
	back := opr.Transpose{Perm: perm.To(identity(len(perm)))}
	if _, ok := axes.Of(t); ok {
		return a.add(back, viewKernel, formats.NCHW)
	}
	a.add(opr.Relayout{}, referenceKernel, formats.NCHW)
	a.add(opr.Pad{Before: make([]int, len(t.Shape)), After: padding(t), Border: opr.BorderConstant}, referenceKernel, formats.NCHW)
	a.add(opr.Reshape{Shape: perm.Pick(physicalShape(t))}, referenceKernel, formats.NCHW)
	return a.add(back, referenceKernel, formats.NCHW)
}
