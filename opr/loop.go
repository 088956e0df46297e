package opr

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Looper is an operator that brings its own kernel, as a loop in plain Go. That is priced and shared
// among threads like any other, for your own operators too, in place of any Eval.
type Looper interface {
	graph.Op
	// Loop describes the operator on inputs that Infer has accepted, or returns false if it cannot take
	// their layouts. Planning calls it often, so it must be quick.
	Loop(in []Operand) (Loop, bool)
}

// Operand says how the elements of a whole tensor lie in its bytes.
type Operand struct {
	DType formats.DType
	formats.Layout
}

// Loop computes an operator's one output in Count equal runs of bytes, padding lanes included.
type Loop struct {
	Count int
	// Cycles is about what one element of the output takes.
	Cycles float64
	// Run fills out, which is run i, from all the bytes of up to four inputs. Several may run at once.
	Run func(i int, out []byte, in [4][]byte) error
}

func evalLoop(op Looper, in, out []*graph.Tensor) (err error) {
	if len(out[0].Data) == 0 {
		return nil
	}
	var data [4][]byte
	operands := make([]Operand, len(in))
	for i, t := range in {
		operands[i], data[i] = Operand{t.DType, t.Layout()}, t.Data
	}
	loop, _ := op.Loop(operands)
	size := len(out[0].Data) / loop.Count
	for i := 0; i < loop.Count && err == nil; i++ {
		err = loop.Run(i, out[0].Data[i*size:][:size], data)
	}
	return err
}
