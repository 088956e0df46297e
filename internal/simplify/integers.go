package simplify

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// keepIntegers has movers work on 8 bits rather than on floats. Conversions commute with them,
// so one from 8 bits sinks, one to 8 bits rises, and the two become one where they meet.
func keepIntegers(e *editor, n *graph.Node) {
	switch op := n.Op.(type) {
	case opr.TypeCvt:
		raiseConversion(e, n, op)
	case opr.Mover, opr.Reshape:
		sinkConversions(e, n)
	}
}

func raiseConversion(e *editor, n *graph.Node, op opr.TypeCvt) {
	if x, s, ok := singleStep(n.Inputs[0].Producer); ok && e.sole(n.Inputs[0]) && saturationCovers(s, result(n)) {
		e.set(n, op, x)
	}
	x := n.Inputs[0]
	q := e.levelsOf(x)
	switch {
	case q != nil:
		e.set(n, op, q)
	case isFloat32(x) && chain.Is[opr.TypeCvt](x.Producer) && source(x).DType == formats.Float16:
		e.set(n, op, source(x))
	case isQuantized(result(n)) && e.quantizesEarlier(x):
		swapNames(n, x.Producer)
		e.set(n, x.Producer.Op, e.quantizeInputs(x.Producer, op)...)
	}
}

func sinkConversions(e *editor, n *graph.Node) {
	// Zero is the one number that every encoding holds.
	if p, ok := n.Op.(opr.Pad); ok && p.Border == opr.BorderConstant && p.BorderValue != 0 {
		return
	}
	var levels []*graph.Value
	for _, v := range n.Inputs {
		q := e.levelsOf(v)
		if q == nil || len(levels) > 0 && q.Encoding != levels[0].Encoding {
			return
		}
		levels = append(levels, q)
	}
	op := n.Op
	if len(levels) == 1 {
		op, levels[0] = merged(op, levels[0])
	}
	e.wrap(n, opr.TypeCvt{}, e.add(n.Name+"/levels", op, levels...))
}

// dequantizedFrom returns the 8-bit value that v is converted to float32 from, or nil.
func dequantizedFrom(v *graph.Value) *graph.Value {
	if chain.Is[opr.TypeCvt](v.Producer) && isFloat32(v) && isQuantized(source(v)) {
		return source(v)
	}
	return nil
}

// levelsOf is dequantizedFrom through a Transpose as well, which sinks faster than conversions do.
func (e *editor) levelsOf(v *graph.Value) *graph.Value {
	if t, ok := chain.As[opr.Transpose](v.Producer); ok {
		q := dequantizedFrom(source(v))
		if q != nil {
			return e.transpose(q, t.Perm...)
		}
	}
	return dequantizedFrom(v)
}

// quantizesEarlier reports whether v's only reader had better convert the inputs of v's producer:
// they are no more, and are then moved as bytes.
func (e *editor) quantizesEarlier(v *graph.Value) bool {
	n := v.Producer
	moves := chain.Is[opr.Reshape](n) || chain.Is[opr.Mover](n)
	return moves && isFloat32(v) && e.sole(v) && !larger(elements(n.Inputs), v.Shape.Size())
}

func (e *editor) quantizeInputs(n *graph.Node, to opr.TypeCvt) []*graph.Value {
	inputs := make([]*graph.Value, len(n.Inputs))
	for i, v := range n.Inputs {
		stem := v.Name + "/quantized"
		q := e.levelsOf(v)
		if q != nil {
			inputs[i] = e.move(stem, to, q)
		} else if e.quantizesEarlier(v) {
			inputs[i] = e.move(stem, v.Producer.Op, e.quantizeInputs(v.Producer, to)...)
		} else {
			inputs[i] = e.add(stem, to, v)
		}
	}
	return inputs
}
