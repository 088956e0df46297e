package simplify

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

var (
	nan, negativeZero = float32(math.NaN()), float32(math.Copysign(0, -1))

	// hardNumbers are those at which a regrouping shows: divisors with an inexact reciprocal, a
	// constant that rounds by addition, and the ends of the range.
	hardNumbers = []float32{
		0, negativeZero, 1, -1, 2, 3, 6, 0.5, -0.5, 0.25, 0.1, 1.0 / 6, 41, -41, 47, 55, 255, 12582912, -12582912,
		1e-30, 1e30, 0x1p-149, math.MaxFloat32, -math.MaxFloat32, infinity, -infinity, nan,
	}
	everything = Options{Attention: true, Products: true, ByteMatMul: true, Verify: true}
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// fillWith sets t to small whole numbers, and one element in so many to a hard one.
func fillWith(r *rand.Rand, t *graph.Tensor, oneIn int) *graph.Tensor {
	for i := range floats(t) {
		floats(t)[i] = float32(r.IntN(13)-6) * oneOf[float32](r, 1, 1, 41, 47)
		if oneIn > 0 && r.IntN(oneIn) == 0 {
			floats(t)[i] = oneOf(r, hardNumbers...)
		}
	}
	return t
}

// exactGraph returns steps that IEEE arithmetic defines, perhaps after a product of whole numbers, and then a threshold.
func exactGraph(r *rand.Rand) *graph.Graph {
	const side = 4
	return build(func(b net) {
		b.input("v0", 1, side, side, side)
		first, last := 0, 0 // the values that may be read again
		earlier := func() string { return fmt.Sprint("v", max(last-r.IntN(3), first)) }
		next := func(op graph.Op, others ...string) {
			b.op(fmt.Sprint("v", last+1), op, append([]string{fmt.Sprint("v", last)}, others...)...)
			last++
		}
		step := func(p opr.PostOp) { next(opr.Elemwise{Steps: []opr.PostOp{p}}) }
		matrix := fillWith(r, graph.NewTensor(graph.Float32(side, side)), 0)
		switch r.IntN(6) {
		case 0:
			b.op("matrix", opr.Constant{Value: matrix})
			next(opr.MatMul{}, "matrix")
		case 1:
			next(opr.ConvBias{Conv: opr.Conv{Window: pointwiseWindow, Groups: 1, Filter: opr.Filter{Weight: reshaped(matrix, side, side, 1, 1)}}})
		}
		summed := last > 0
		for range 1 + r.IntN(5) {
			mode, k := oneOf(r, opr.Add, opr.Add, opr.Sub, opr.Mul, opr.Mul, opr.Div, opr.Div, opr.Min, opr.Max, opr.PReLU), oneOf(r, hardNumbers...)
			switch r.IntN(14) {
			case 0, 1, 2, 3:
				step(opr.PostOp{Mode: mode, Value: scalar(k), Reverse: r.IntN(4) == 0})
			case 4: // a step and its inverse
				pair := oneOf(r, [2]opr.Mode{opr.Add, opr.Sub}, [2]opr.Mode{opr.Mul, opr.Div}, [2]opr.Mode{opr.Div, opr.Mul})
				step(opr.PostOp{Mode: pair[0], Value: scalar(k)})
				step(opr.PostOp{Mode: pair[1], Value: scalar(k)})
			case 5:
				step(opr.PostOp{Mode: mode, Value: fillWith(r, graph.NewTensor(graph.Float32(side, 1, 1)), 3)})
			case 6, 7:
				next(opr.ElemwiseOf(mode), earlier())
			case 8:
				step(oneOf(r, opr.Activation(opr.ReLU), opr.Activation(opr.ReLU6), opr.Activation(opr.Neg), opr.Activation(opr.Abs), chain.Clamp(0, 1).PostOp))
			case 9:
				step(opr.PostOp{Mode: opr.Pow, Value: scalar(oneOf[float32](r, 1, -1, 2, 0.5, -0.5))})
			case 10:
				next(opr.Transpose{Perm: oneOf(r, []int{0, 2, 3, 1}, []int{0, 3, 1, 2})})
			case 11: // x + x*gate
				x, gate := fmt.Sprint("v", last), fmt.Sprint("gate", last)
				b.input(gate, 1, side, 1, 1)
				next(opr.ElemwiseOf(opr.Mul), gate)
				next(opr.ElemwiseOf(opr.Add), x)
			case 12:
				around := []int{0, 0, 1, 1}
				next(opr.Pad{Before: around, After: around, Border: opr.BorderConstant, BorderValue: oneOf(r, 0, -math.MaxFloat32, -infinity)})
				next(opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(3, 1, 0)})
				first = last
			case 13:
				x, test := fmt.Sprint("v", last), fmt.Sprint("test", last)
				b.op(test, opr.Compare{Mode: oneOf(r, opr.Less, opr.Equal)}, x, earlier())
				b.op(fmt.Sprint("v", last+1), opr.Where{}, test, x, earlier())
				last++
			}
		}
		switch r.IntN(5) {
		case 3, 4:
			if summed {
				step(opr.Activation(opr.Floor))
				return
			}
			next(opr.TypeCvt{Output: uint8s(oneOf[float32](r, 82, 94, 6, 0.1), 128)})
			if r.IntN(2) == 0 {
				next(opr.TypeCvt{})
				step(opr.Activation(opr.Neg))
				next(opr.TypeCvt{Output: uint8s(oneOf[float32](r, 164, 12, 0.2), 128)})
			}
		case 0:
			step(opr.Activation(oneOf(r, opr.Floor, opr.Ceil, opr.Round)))
		case 1:
			next(opr.Cast{DType: formats.Int32})
		default:
			b.op("limit", opr.Constant{Value: scalar(float32(r.IntN(3)))})
			next(opr.Compare{Mode: oneOf(r, opr.Less, opr.Equal, opr.Greater)}, "limit")
		}
	})
}

// sameNumbers compares what two graphs give for the same inputs. NaN is equal to itself.
func sameNumbers(t *testing.T, before, after *graph.Graph, inputs map[string]*graph.Tensor, tolerance float64) {
	t.Helper()
	want, err := before.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := after.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name := range want {
		xs := got[name].Float64s()
		for i, y := range want[name].Float64s() {
			x := xs[i]
			if x != y && math.IsNaN(x) != math.IsNaN(y) || x != y && math.IsInf(y, 0) || math.Abs(x-y) > tolerance*max(1, math.Abs(y)) {
				t.Fatalf("element %d of %q is %v, want %v\nbefore:\n%s\nafter:\n%s", i, name, x, y, text(before), text(after))
			}
		}
	}
}

func rewritten(t *testing.T, g *graph.Graph, o Options) *graph.Graph {
	t.Helper()
	after := g.Clone()
	if err := Run(t.Context(), after, o); err != nil {
		t.Fatalf("%v\nin:\n%s", err, text(g))
	}
	fuse(t, after)
	return after
}

func TestExactStepsKeepTheirResults(t *testing.T) {
	for seed := range 20 * *seeds {
		r := rand.New(rand.NewPCG(seed, 0))
		g, inputs := exactGraph(r), map[string]*graph.Tensor{}
		for _, port := range g.Inputs {
			inputs[port.Name] = fillWith(r, graph.NewTensor(port.Value.Type), oneOf(r, 0, 2, 8))
		}
		sameNumbers(t, g, rewritten(t, g, everything), inputs, 0)
	}
}

// No threshold is in sight here, so only the rewrites' own conditions keep these right.
func TestHardNumbersWithoutAThreshold(t *testing.T) {
	const rounder = 12582912
	for name, define := range map[string]func(b net){
		"rounding by addition": func(b net) {
			b.by("up", opr.Add, "x", rounder)
			b.by("down", opr.Sub, "up", rounder)
			b.op("y", opr.Elemwise{Steps: []opr.PostOp{chain.Clamp(0, 1).PostOp}}, "down")
		},
		"rounding a sum": func(b net) {
			b.conv("sum", "x", 4, 1)
			b.by("up", opr.Add, "sum", rounder)
			b.by("y", opr.Sub, "up", rounder)
		},
		"rounding ahead of a sum": func(b net) {
			b.by("up", opr.Add, "x", rounder)
			b.by("down", opr.Sub, "up", rounder)
			b.conv("y", "down", 4, 1)
		},
		"rounding in a gate": func(b net) {
			b.by("up", opr.Add, "x", rounder)
			b.by("down", opr.Sub, "up", rounder)
			b.elemwise("gate", opr.Sigmoid, "down")
			b.elemwise("y", opr.Mul, "x", "gate")
		},
		"a steep gate": func(b net) {
			b.by("steep", opr.Mul, "x", 1.702)
			b.elemwise("gate", opr.Sigmoid, "steep")
			b.elemwise("y", opr.Mul, "x", "gate")
		},
		"a steep ramp": func(b net) {
			b.op("gate", opr.Elemwise{Steps: []opr.PostOp{{Mode: opr.HardSigmoid, Alpha: 0.2, Beta: 0.5}}}, "x")
			b.elemwise("y", opr.Mul, "x", "gate")
		},
		"the sign of zero": func(b net) {
			b.by("sum", opr.Add, "x", 0)
			b.by("y", opr.Pow, "sum", -1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := build(func(b net) {
				b.input("x", 1, 1, 1, len(hardNumbers))
				define(b)
			})
			sameNumbers(t, g, rewritten(t, g, everything), map[string]*graph.Tensor{"x": graph.TensorOf(hardNumbers, 1, 1, 1, len(hardNumbers))}, 1e-6)
		})
	}
}

// A matcher must not take a value's producer for granted, nor that nothing else reads it.
func TestPatternsCutAtEachNode(t *testing.T) {
	graphs := map[string]*graph.Graph{}
	for name, define := range examples {
		graphs[name] = build(define)
	}
	for name, softmax := range softmaxes {
		graphs["attention, "+name] = attentionGraph(projections["one projection"], softmax)
	}
	for name, project := range projections {
		graphs["attention of "+name] = attentionGraph(project, softmaxes["plain"])
	}
	for name, whole := range graphs {
		t.Run(name, func(t *testing.T) {
			for i, n := range whole.Nodes {
				for j := range n.Outputs {
					fed, seen := whole.Clone(), whole.Clone()
					feed(fed, fed.Nodes[i].Outputs[j])
					seen.Outputs = append(seen.Outputs, graph.Port{Name: "cut", Value: seen.Nodes[i].Outputs[j]})
					for _, g := range []*graph.Graph{fed, seen} {
						after := rewritten(t, g, everything)
						if err := agree(t, g, after); err != nil {
							t.Fatalf("%v\nbefore:\n%s\nafter:\n%s", err, text(g), text(after))
						}
					}
				}
			}
		})
	}
}

// feed has the nodes that read v read a new input instead.
func feed(g *graph.Graph, v *graph.Value) {
	input := g.AddInput("fed", v.Type)
	for _, n := range g.Nodes {
		for i, x := range n.Inputs {
			if x == v {
				n.Inputs[i] = input
			}
		}
	}
	g.Prune()
}

func TestTiedWeightsStayOne(t *testing.T) {
	const readers, side = 40, 512
	g := build(func(b net) {
		b.input("x0", 2, side)
		b.constant("w", side, side)
		for i := range readers {
			b.op(fmt.Sprint("product", i), opr.MatMul{}, fmt.Sprint("x", i), "w")
			b.by(fmt.Sprint("scaled", i), opr.Div, fmt.Sprint("product", i), float32(5+i))
			b.elemwise(fmt.Sprint("x", i+1), opr.Tanh, fmt.Sprint("scaled", i))
		}
	})
	copies := map[*byte]bool{}
	for _, n := range rewritten(t, g, everything).Nodes {
		if conv, ok := forward(n); ok {
			copies[storage(conv.Weight)] = true
		}
	}
	if len(copies) != 1 {
		t.Errorf("%d nodes read %d copies of one weight", readers, len(copies))
	}
}
