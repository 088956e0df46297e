package task

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Recurrent runs a recurrent layer over a sequence, as in opr.Recurrent, whose tensors lie along C, H and W.
// All are dense. It has no arithmetic of its own: a step is a few convolutions and maps on a workspace.
type Recurrent struct {
	// Cell is rnn, gru or lstm.
	Cell                         string
	Weight, ResetBias, Peepholes []float32
	// Activations has those of the gates, the candidate and an LSTM's cell state.
	Activations               []PostOp
	Clip                      float32
	Coupled, Reverse, Lengths bool
}

func (r Recurrent) sources() int                      { return 2 + bit(r.Lengths) }
func (Recurrent) divisible(int) bool                  { return false }
func (Recurrent) needs(t Task, source int, _ Box) Box { return Whole(t.In[source].Shape) }

func (r Recurrent) sign(_ *Task, s *signature) {
	*s = append(*s, r.Cell...)
	for _, p := range r.Activations {
		*s = append(*s, p.Func...)
	}
	s.note(len(r.ResetBias), len(r.Peepholes), bit(r.Clip > 0), bit(r.Coupled))
}

// Workspace is the float32 memory of one step of a Recurrent: a row for each sequence, made of
// vectors of Hidden elements. Each row has the projected input, the products with the state,
// a temporary, and the state.
type Workspace struct {
	Batch, Hidden, Gates, States int
}

// WorkspaceOf returns the workspace of a Recurrent task. It lies at the start of the scratch, as the task is never fused.
func WorkspaceOf(t *Task) Workspace {
	hidden := t.Out.Shape[W]
	return Workspace{Batch: t.Out.Shape[H], Hidden: hidden, Gates: t.In[0].Shape[W] / hidden, States: t.In[1].Shape[C]}
}

// State returns which vector of a row holds state i. The projected input is in the first ones.
func (w Workspace) State(i int) int { return 2*w.Gates + 1 + i }

// Row returns the elements in a row.
func (w Workspace) Row() int { return w.State(w.States) * w.Hidden }

// Bytes returns the size of the workspace.
func (w Workspace) Bytes() int { return RoundUp(w.Batch*w.Row()*formats.Float32.Size(), raw.CacheLine) }

// vectors returns so many neighbouring vectors as the channels of an image, with a pixel for each sequence.
func (w Workspace) vectors(first, count int) View {
	return View{
		Shape: Index{1, count * w.Hidden, 1, w.Batch}, Strides: Index{w.Batch * w.Row(), 1, w.Batch * w.Row(), w.Row()}, Block: 1,
		Buffer: Scratch, Offset: first * w.Hidden * formats.Float32.Size(),
	}
}

// chain is a Map while it is spelled out.
type chain struct{ Task }

func mapOf(v View) chain {
	const usual = 3
	return chain{Task{Op: Map{}, In: append(make([]View, 0, usual), v), Post: make([]PostOp, 0, usual+1)}}
}

func (c chain) then(steps ...PostOp) chain {
	c.Post = append(c.Post, steps...)
	return c
}

func (c chain) with(function string, operand View) chain {
	c.In = append(c.In, operand)
	return c.then(PostOp{Func: function, Operand: len(c.In) - 1})
}

func (c chain) into(out View) Task {
	c.Out = out
	return c.Task
}

// Step returns the tasks that, in order, take the state in a workspace one step on.
func (r Recurrent) Step(w Workspace) []Task {
	input := func(gate int) View { return w.vectors(gate, 1) }
	product := func(gate int) View { return w.vectors(w.Gates+gate, 1) }
	temporary, hidden := w.vectors(2*w.Gates, 1), w.vectors(w.State(0), 1)
	activate := func(c chain, activation int) chain {
		if r.Clip > 0 {
			c = c.then(PostOp{Func: "clip", Alpha: -r.Clip, Beta: r.Clip})
		}
		return c.then(r.Activations[activation])
	}
	gate := func(activation, gate int) chain {
		return activate(mapOf(product(gate)).with("add", input(gate)), activation)
	}

	switch r.Cell {
	case "rnn":
		return []Task{r.multiply(w, hidden, 0, 1, nil), gate(0, 0).into(hidden)}
	case "gru":
		const update, reset, candidate = 0, 1, 2
		steps := []Task{r.multiply(w, hidden, update, 2, nil)}
		if r.ResetBias == nil {
			steps = append(steps, gate(0, reset).with("mul", hidden).into(temporary), r.multiply(w, temporary, candidate, 1, nil))
		} else {
			steps = append(steps, r.multiply(w, hidden, candidate, 1, r.ResetBias), gate(0, reset).with("mul", product(candidate)).into(product(candidate)))
		}
		return append(steps,
			gate(1, candidate).into(product(candidate)),
			gate(0, update).into(temporary),
			mapOf(hidden).with("sub", product(candidate)).with("mul", temporary).with("add", product(candidate)).into(hidden))
	}
	const in, out, forget, candidate = 0, 1, 2, 3
	cell := w.vectors(w.State(1), 1)
	if r.Peepholes == nil && !r.Coupled {
		// A small step is bound by the latency of its activations, so the three gates share one.
		gates := func(activation, first, count int) chain {
			return activate(chain{r.multiply(w, hidden, first, count, nil)}.with("add", w.vectors(first, count)), activation)
		}
		return []Task{
			gates(0, in, 3).Task,
			gates(1, candidate, 1).with("mul", product(in)).Task,
			mapOf(cell).with("mul", product(forget)).with("add", product(candidate)).into(cell),
			mapOf(cell).then(r.Activations[2]).with("mul", product(out)).into(hidden),
		}
	}
	peep := func(gates ...int) (steps []Task) {
		for i := 0; r.Peepholes != nil && i < len(gates); i++ {
			weights := View{Shape: cell.Shape, Strides: Index{C: 1}, Block: 1, Data: raw.Bytes(r.Peepholes[gates[i]*w.Hidden:][:w.Hidden])}
			steps = append(steps, mapOf(cell).with("mul", weights).with("add", input(gates[i])).into(input(gates[i])))
		}
		return steps
	}
	kept := gate(0, forget)
	if r.Coupled {
		kept = mapOf(temporary).then(PostOp{Func: "sub", Alpha: 1, Reverse: true})
	}
	steps := append(append(make([]Task, 0, 6), peep(in, forget)...),
		r.multiply(w, hidden, 0, w.Gates, nil),
		gate(0, in).into(temporary),
		kept.with("mul", cell).into(cell),
		gate(1, candidate).with("mul", temporary).with("add", cell).into(cell),
		mapOf(cell).then(r.Activations[2]).into(temporary))
	return append(append(steps, peep(out)...), gate(0, out).with("mul", temporary).into(hidden))
}

// multiply returns the 1x1 convolution that gives the products of so many gates, from the first on.
func (r Recurrent) multiply(w Workspace, state View, first, gates int, bias []float32) Task {
	return Task{In: []View{state}, Out: w.vectors(w.Gates+first, gates), Op: Conv{Window: Point, Filter: Filter{
		Groups: 1, Inputs: w.Hidden, Outputs: gates * w.Hidden, Bias: raw.Bytes(bias),
		Weights:  raw.Bytes(r.Weight[first*w.Hidden*w.Hidden:][:gates*w.Hidden*w.Hidden]),
		WeightAt: func(output, input, _, _ int) int { return output*w.Hidden + input },
	}}}
}
