package opr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Cell is the kind of a recurrent layer. Its gates are in ONNX's order.
type Cell string

// The cells.
const (
	RNN  Cell = "rnn"
	GRU  Cell = "gru"  // gates: update, reset, hidden
	LSTM Cell = "lstm" // gates: input, output, forget, cell
)

// Gates returns how many vectors a cell computes from its input at each step.
func (c Cell) Gates() int { return map[Cell]int{RNN: 1, GRU: 3, LSTM: 4}[c] }

// States returns how many vectors a cell carries from step to step: the hidden state, and an LSTM's cell state.
func (c Cell) States() int { return map[Cell]int{RNN: 1, GRU: 1, LSTM: 2}[c] }

// Activations returns the usual ones of a cell.
func (c Cell) Activations() []PostOp {
	sigmoid, tanh := Activation(Sigmoid), Activation(Tanh)
	return map[Cell][]PostOp{RNN: {tanh}, GRU: {sigmoid, tanh}, LSTM: {sigmoid, tanh, tanh}}[c]
}

// Recurrent is one direction of a recurrent layer on float32 or float64, less the projection of its input,
// which is one product for all steps and is left to another node.
//
// With T steps, N sequences and H hidden units, its first input is that projection with the biases
// added, T x N x (Gates*H). Its second is the initial state, States x N x H. An optional third holds
// the length of each sequence, as int32. The result is (T+States) x N x H: the hidden state of each
// step, zero past a sequence's end, and then the final state, which is zero for a length of 0.
type Recurrent struct {
	Cell Cell
	// Weight multiplies the hidden state. It is (Gates*H) x H.
	Weight *graph.Tensor
	// ResetBias, if given, has a GRU apply its reset gate after that product and this bias of H
	// elements, as PyTorch does. Otherwise the gate applies to the state before the product.
	ResetBias *graph.Tensor
	// Peepholes, if given, holds 3*H weights of an LSTM's cell state, for its first three gates.
	Peepholes *graph.Tensor
	// Activations are those of the gates, of the candidate, and of an LSTM's cell state.
	// None stands for the cell's usual ones.
	Activations []PostOp
	// Clip, if not 0, bounds what a gate's or the candidate's activation is given.
	Clip float32
	// Coupled makes an LSTM's forget gate 1 less its input gate.
	Coupled bool
	Reverse bool
}

func init() { list(Recurrent{}) }

// Kind implements graph.Op.
func (Recurrent) Kind() string { return "Recurrent" }

// Infer implements graph.Op.
func (r Recurrent) Infer(in []graph.Type) ([]graph.Type, error) {
	if len(in) != 2 && len(in) != 3 {
		return nil, fmt.Errorf("it has %d inputs, want a projected sequence, a state and perhaps lengths", len(in))
	}
	if err := r.validate(); err != nil {
		return nil, err
	}
	x, hidden := in[0].Shape, r.Weight.Shape[1]
	if in[0].DType != r.Weight.DType || len(x) != 3 || x[2] != r.Weight.Shape[0] {
		return nil, fmt.Errorf("the input is %v, want %v TxNx%d", in[0], r.Weight.DType, r.Weight.Shape[0])
	}
	want := in[0].Reshaped(r.Cell.States(), x[1], hidden)
	if in[1].DType != want.DType || !in[1].Shape.Equal(want.Shape) {
		return nil, fmt.Errorf("the state is %v, want %v", in[1], want)
	}
	if len(in) == 3 && (in[2].DType != formats.Int32 || !in[2].Shape.Equal(x[1:2])) {
		return nil, fmt.Errorf("the lengths are %v, want int32 %d", in[2], x[1])
	}
	return one(in[0].Encoding, formats.Shape{extent.Add(x[0], r.Cell.States()), x[1], hidden})
}

func (r Recurrent) validate() error {
	if err := cmp.Or(wantOneOf("cell", r.Cell, RNN, GRU, LSTM), wantStored("weight", r.Weight, formats.Float32, formats.Float64)); err != nil {
		return err
	}
	shape := r.Weight.Shape
	want := len(r.Cell.Activations())
	switch {
	case len(shape) != 2 || shape[1] == 0 || shape[0] != r.Cell.Gates()*shape[1]:
		return fmt.Errorf("the weight is %v, want (%d*H)xH", shape, r.Cell.Gates())
	case r.ResetBias != nil && r.Cell != GRU || (r.Peepholes != nil || r.Coupled) && r.Cell != LSTM:
		return errors.New("only a gru has a reset bias, and only an lstm peepholes and coupled gates")
	case len(r.Activations) != 0 && len(r.Activations) != want:
		return fmt.Errorf("it has %d activations, want %d", len(r.Activations), want)
	case slices.ContainsFunc(r.Activations, func(p PostOp) bool { return p.Mode.IsBinary() }):
		return errors.New("an activation takes two operands")
	case !(r.Clip >= 0):
		return fmt.Errorf("clip %v is not a positive number", r.Clip)
	}
	_, err := inferChain(r.Activations, nil, nil)
	return cmp.Or(err, wantVector("reset bias", r.ResetBias, r.Weight.DType, shape[1], shape[1]),
		wantVector("peepholes", r.Peepholes, r.Weight.DType, 3*shape[1], 3*shape[1]))
}

// Layout implements graph.LayoutRule.
func (Recurrent) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// Work implements graph.WorkCounter.
func (r Recurrent) Work(in, _ []graph.Type) float64 {
	return float64(in[0].Shape.Size()) * (2*float64(r.Weight.Shape[1]) + functions[Tanh].work)
}

// Loop implements Looper, for float64. Float32 has vector kernels.
func (r Recurrent) Loop(in []Operand) (Loop, bool) {
	shape, weight := in[0].Shape, graph.Elements[float64](r.Weight)
	return Loop{Count: 1, Cycles: 3 * float64(r.Weight.Shape[0]), Run: func(_ int, out []byte, in [4][]byte) error {
		clear(out)
		return r.run(shape, weight, raw.Slice[float64](in[0]), raw.Slice[float64](in[1]), raw.Slice[int32](in[2]), raw.Slice[float64](out))
	}}, weight != nil
}

// Eval implements graph.Evaluator.
func (r Recurrent) Eval(in, out []*graph.Tensor) error {
	var lengths []int32
	if len(in) == 3 {
		lengths = graph.Elements[int32](in[2])
	}
	y := raw.Make[float64](out[0].Shape.Size())
	err := r.run(in[0].Shape, r.Weight.Float64s(), in[0].Float64s(), in[1].Float64s(), lengths, y)
	out[0].SetFloat64s(y)
	return err
}

// run fills y, which starts as zeros, from an input x of that shape.
func (r Recurrent) run(shape formats.Shape, weight, x, initial []float64, lengths []int32, y []float64) error {
	steps, batch, width, hidden := shape[0], shape[1], shape[2], r.Weight.Shape[1]
	if len(r.Activations) == 0 {
		r.Activations = r.Cell.Activations()
	}
	activations := lists.Map(r.Activations, func(p PostOp) func(float64) float64 { return Function{p.Mode, p.Alpha, p.Beta}.Scalar() })
	for n := range batch {
		length := steps
		if lengths != nil {
			length = int(lengths[n])
		}
		if length < 0 || length > steps {
			return fmt.Errorf("length %d is outside the range 0 to %d", length, steps)
		}
		if length == 0 {
			continue
		}
		state := make([][]float64, r.Cell.States())
		for i := range state {
			state[i] = y[((steps+i)*batch+n)*hidden:][:hidden]
			copy(state[i], initial[(i*batch+n)*hidden:])
		}
		for t := range length {
			if r.Reverse {
				t = length - 1 - t
			}
			r.advance(state, x[(t*batch+n)*width:][:width], weight, activations)
			copy(y[(t*batch+n)*hidden:], state[0])
		}
	}
	return nil
}

// advance takes the state one step on, given that step's projected input.
func (r Recurrent) advance(state [][]float64, x, weight []float64, activations []func(float64) float64) {
	h := slices.Clone(state[0])
	product := func(gate, unit int, v []float64) (sum float64) {
		for k, w := range weight[(gate*len(h)+unit)*len(h):][:len(h)] {
			sum += w * v[k]
		}
		return sum
	}
	gate := func(activation, gate, unit int, addend float64) float64 {
		v := x[gate*len(h)+unit] + addend
		if r.Clip > 0 {
			v = min(max(v, -float64(r.Clip)), float64(r.Clip))
		}
		return activations[activation](v)
	}
	switch r.Cell {
	case RNN:
		for u := range h {
			state[0][u] = gate(0, 0, u, product(0, u, h))
		}
	case GRU:
		reset, kept := make([]float64, len(h)), make([]float64, len(h))
		for u := range h {
			reset[u] = gate(0, 1, u, product(1, u, h))
			kept[u] = reset[u] * h[u]
		}
		for u := range h {
			update, recalled := gate(0, 0, u, product(0, u, h)), product(2, u, kept)
			if r.ResetBias != nil {
				recalled = reset[u] * (product(2, u, h) + raw.Get(r.ResetBias.DType, r.ResetBias.Data, u))
			}
			state[0][u] = (1-update)*gate(1, 2, u, recalled) + update*h[u]
		}
	case LSTM:
		cell := state[1]
		peeping := func(g, u int) float64 {
			if r.Peepholes == nil {
				return gate(0, g, u, product(g, u, h))
			}
			return gate(0, g, u, product(g, u, h)+raw.Get(r.Peepholes.DType, r.Peepholes.Data, g*len(h)+u)*cell[u])
		}
		for u := range h {
			input, forget := peeping(0, u), peeping(2, u)
			if r.Coupled {
				forget = 1 - input
			}
			cell[u] = forget*cell[u] + input*gate(1, 3, u, product(3, u, h))
			state[0][u] = peeping(1, u) * activations[2](cell[u])
		}
	}
}
