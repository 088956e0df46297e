package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// maxRearrangements is the longest run of nodes that is tried as a permutation.
const maxRearrangements = 8

// findChannelPermutation makes a Gather of a run of Reshapes, Transposes, Slices and Gathers
// that takes an image to another and moves only its channels, be they first or last. The pixels may
// be regrouped into other rows, which leaves a Reshape.
func findChannelPermutation(e *editor, n *graph.Node) {
	var run []*graph.Node
	shape := result(n).Shape
	for x := result(n); len(shape) == 4 && rearranges(x.Producer) && len(run) < maxRearrangements; {
		run, x = slices.Insert(run, 0, x.Producer), source(x)
		if len(x.Shape) != 4 || !slices.ContainsFunc(run, chain.Is[opr.Reshape]) {
			continue
		}
		for _, axis := range []int{formats.C, 3} {
			indices, ok := traceOpenChannels(run, x.Shape, shape, axis)
			if !ok {
				continue
			}
			picked := e.move(n.Name+"/picked", opr.Gather{Axis: axis, Indices: indices}, x)
			if picked.Shape.Equal(shape) || slices.ContainsFunc(run, chain.Is[opr.Transpose]) {
				e.set(n, opr.Reshape{Shape: shape}, picked)
				return
			}
		}
	}
}

func rearranges(n *graph.Node) bool {
	return chain.Is[opr.Reshape](n) || chain.Is[opr.Transpose](n) || chain.Is[opr.Slice](n) || chain.Is[opr.Gather](n)
}

// traceOpenChannels is traceChannels where the batch and the pixels may be open. It tries two sizes that have no
// factor in common, since a run that treats them alike cannot be breaking the open axes up.
func traceOpenChannels(run []*graph.Node, from, to formats.Shape, axis int) (indices []int, ok bool) {
	if !from.IsOpen() {
		return traceChannels(run, from, to, axis)
	}
	if extent.AnyOpen(from[axis], to[axis]) || from[formats.N] != to[formats.N] || extent.Mul(from.Size(), to[axis]) != extent.Mul(to.Size(), from[axis]) {
		return nil, false
	}
	for trial, primes := range [][]int{{5, 251, 241}, {7, 257, 263}} {
		values := extent.Values{}
		for i, s := range extent.Symbols(from...) {
			values[s.Name] = s.Step * primes[1+i%2]
		}
		for _, s := range extent.Symbols(from[formats.N]) {
			values[s.Name] = s.Step * primes[0]
		}
		var bound []*graph.Node
		for _, n := range run {
			in, out := &graph.Value{Type: n.Inputs[0].Bound(values.Of)}, &graph.Value{Type: result(n).Bound(values.Of)}
			if in.Validate() != nil || out.Validate() != nil || out.Shape.Size() == 0 {
				return nil, false
			}
			bound = append(bound, &graph.Node{Op: graph.BindOp(n.Op, values.Of), Inputs: []*graph.Value{in}, Outputs: []*graph.Value{out}})
		}
		traced, ok := traceChannels(bound, bound[0].Inputs[0].Shape, result(bound[len(bound)-1]).Shape, axis)
		if !ok || trial > 0 && !slices.Equal(traced, indices) {
			return nil, false
		}
		indices = traced
	}
	return indices, true
}

// traceChannels returns the input channel of each output channel, if the run changes nothing else.
func traceChannels(run []*graph.Node, from, to formats.Shape, axis int) ([]int, bool) {
	if from.Size() == 0 || to.Size() == 0 || from[formats.N] != to[formats.N] || from.Size()/from[axis] != to.Size()/to[axis] {
		return nil, false
	}
	images, channels := from[formats.N], from[axis]
	numbers := lists.Of(images*channels, func(i int) int32 { return int32(i) })
	p := planes{graph.TensorOf(numbers, len(numbers)), from.Size() / len(numbers), 1}
	wantInner := 1
	if axis != formats.C {
		p.inner, wantInner = channels, to[axis]
	}
	for _, n := range run {
		if !chain.Is[opr.Reshape](n) && !p.pass(n) {
			return nil, false
		}
	}
	numbers = graph.Elements[int32](p.numbers)
	indices := make([]int, to[axis])
	for i, number := range numbers {
		image, channel := i/len(indices), i%len(indices)
		if int(number)/channels != image || image > 0 && int(number)%channels != indices[channel] {
			return nil, false
		}
		indices[channel] = int(number) % channels
	}
	return indices, p.pixels == 1 || p.inner == wantInner
}

// planes describes a tensor that, read in row-major order, is outer x pixels x inner, where the
// pixels of each plane are as they were in the input. It holds just the number of each plane,
// outer x inner, so following it costs little however large the image is.
type planes struct {
	numbers       *graph.Tensor
	pixels, inner int
}

// pass takes p through a Transpose, a Slice or a Gather, unless that would break a plane up.
func (p *planes) pass(n *graph.Node) bool {
	in, out := slices.Clone(n.Inputs[0].Shape), slices.Clone(result(n).Shape)
	if p.pixels > 1 {
		low, high := p.axes(in)
		moved, ok := movesWhole(n, low, high)
		if !ok {
			return false
		}
		p.inner = p.inner / in[high:].Size() * out[moved+high-low:].Size()
		shrunk := append(formats.Shape{in[low:high].Size() / p.pixels}, ones(high-low-1)...)
		copy(in[low:], shrunk)
		copy(out[moved:], shrunk)
	}
	op := n.Op
	if s, ok := op.(opr.Slice); ok {
		s.Size = out
		op = s
	}
	p.numbers = evaluate(op, reshaped(p.numbers, in...))
	return true
}

// axes returns the least range of a shape's axes that holds the pixels.
func (p *planes) axes(shape formats.Shape) (low, high int) {
	outer := p.numbers.Shape.Size() / p.inner
	for outer%shape[:low+1].Size() == 0 {
		low++
	}
	for high = len(shape); p.inner%shape[high-1:].Size() == 0; {
		high--
	}
	return low, high
}

// movesWhole returns where n puts a range of axes, if it keeps them together and unchanged.
func movesWhole(n *graph.Node, low, high int) (moved int, ok bool) {
	axes := lists.Count(high)[low:]
	switch op := n.Op.(type) {
	case opr.Transpose:
		moved = slices.Index(op.Perm, low)
		return moved, slices.Equal(op.Perm[moved:min(moved+len(axes), len(op.Perm))], axes)
	case opr.Gather:
		return low, !slices.Contains(axes, op.Axis)
	default:
		return low, all(axes, func(axis int) bool { return takesWhole(n, axis) })
	}
}

// takesWhole reports whether the Slice n leaves an axis as it is.
func takesWhole(n *graph.Node, axis int) bool {
	s, length := n.Op.(opr.Slice), n.Inputs[0].Shape[axis]
	return s.Size[axis] == length && (s.Step[axis] == 1 || length == 1)
}
