package simplify

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// A CPU's vectors run along the channels. These rules find a window over a few channels another axis to fill its lanes with.

const fewChannels = 4

func fillLanes(e *editor) {
	if e.options.FewChannels {
		e.sweep(phasesAsChannels, poolByAxis)
	}
}

// phasesAsChannels makes a transposed convolution that gives a sound or a picture an ordinary one, which
// has a channel for each phase of the stride, and then interleaves those: a sub-pixel convolution.
func phasesAsChannels(e *editor, n *graph.Node) {
	const fewestInputs, lanes = 8, 16
	op, ok := n.Op.(opr.ConvolutionBackwardData)
	if !ok || op.IsVolume() || op.Groups > 1 || len(op.Post) > 0 || !isFloat32(n.Inputs[0]) || op.Dilation != [2]int{1, 1} || !e.mayCopy(op.Weight) {
		return
	}
	x, shape := n.Inputs[0], result(n).Shape
	outputs, phases := shape[formats.C], op.Stride[0]*op.Stride[1]
	inOneVector := op.Kernel == op.Stride && outputs*phases <= lanes // which the kernel sees to
	if outputs > fewChannels || phases == 1 || inOneVector || x.Shape[formats.C] < fewestInputs || extent.AnyOpen(op.Pad[:]...) {
		return
	}
	conv := opr.Conv{Window: opr.Square(1, 1, 0), Groups: 1}
	crop := opr.Slice{Start: make([]int, 4), Step: []int{1, 1, 1, 1}, Size: shape}
	for i, stride := range op.Stride {
		before, after, taps := op.Pad[i], op.Pad[i+2]-op.OutputPad[i], op.Kernel[i]/stride
		if op.Kernel[i]%stride != 0 || min(before, after) < 0 || max(before, after) >= op.Kernel[i] {
			return
		}
		conv.Kernel[i], conv.Pad[i], conv.Pad[i+2] = taps, taps-1-before/stride, taps-1-after/stride
		crop.Start[formats.H+i] = before % stride
	}
	conv.Weight = e.derive(fmt.Sprint("phases ", op.Stride), func() *graph.Tensor { return phaseWeights(op.Weight, op.Stride) }, op.Weight)
	if op.Bias != nil {
		var bias []float32
		for _, b := range floats(op.Bias) {
			bias = append(bias, slices.Repeat([]float32{b}, phases)...)
		}
		conv.Bias = graph.TensorOf(bias, len(bias))
	}
	y := e.add(n.Name+"/phases", opr.ConvBias{Conv: conv}, x)
	swapNames(n, y.Producer)
	batch, height, width := shape[formats.N], y.Shape[formats.H], y.Shape[formats.W]
	y = e.add(n.Name+"/split", opr.Reshape{Shape: []int{batch, outputs, op.Stride[0], op.Stride[1], height, width}}, y)
	y = e.add(n.Name+"/interleaved", opr.Transpose{Perm: []int{0, 1, 4, 2, 5, 3}}, y)
	y = e.add(n.Name+"/whole", opr.Reshape{Shape: []int{batch, outputs, extent.Mul(height, op.Stride[0]), extent.Mul(width, op.Stride[1])}}, y)
	e.set(n, crop, y)
}

// phaseWeights returns the taps of each phase of each output, flipped, as the weights of an ordinary convolution.
func phaseWeights(w *graph.Tensor, stride [2]int) *graph.Tensor {
	inputs, outputs, height, width := w.Shape[0], w.Shape[1], w.Shape[2]/stride[0], w.Shape[3]/stride[1]
	phased, layout := graph.NewTensor(graph.Float32(outputs*stride[0]*stride[1], inputs, height, width)), w.Layout()
	from, to := floats(w), floats(phased)
	for position, at := range (formats.Shape{outputs, stride[0], stride[1], inputs, height, width}).Indices() {
		to[position] = from[layout.Offset(at[3], at[0], (height-1-at[4])*stride[0]+at[1], (width-1-at[5])*stride[1]+at[2])]
	}
	return phased
}

// poolByAxis pools a heat map or a mask down its columns, which then are the channels, and then along its rows.
func poolByAxis(e *editor, n *graph.Node) {
	const shortestSide, leastOverlap = 16, 4
	op, ok := chain.As[opr.Pooling](n)
	if !ok || op.Global || op.IsVolume() || !isFloat32(n.Inputs[0]) || n.Inputs[0].Shape[formats.C:].IsOpen() {
		return
	}
	x := n.Inputs[0]
	if x.Shape[formats.C] >= fewChannels || slices.Min(result(n).Shape[formats.H:]) < shortestSide || op.Kernel[0]*op.Kernel[1] < leastOverlap*op.Stride[0]*op.Stride[1] {
		return
	}
	down, across, slides, still := op, op, op.Slides(), opr.Slide{Kernel: 1, Stride: 1, Dilation: 1}
	down.Window, across.Window = opr.WindowOf(still, slides[0]), opr.WindowOf(still, slides[1])
	x = e.add(n.Name+"/down", down, e.add(n.Name+"/columns", opr.Transpose{Perm: []int{0, 3, 1, 2}}, x))
	x = e.add(n.Name+"/across", across, e.add(n.Name+"/rows", opr.Transpose{Perm: []int{0, 3, 2, 1}}, x))
	e.wrap(n, opr.Transpose{Perm: []int{0, 2, 1, 3}}, x)
}
