package model

import (
	"errors"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// anySize is c's model, with every dimension of x open.
func (c operatorCase) anySize(t *testing.T) *Model {
	c.x = &graph.Tensor{Type: c.x.Type}
	c.x.Shape = slices.Repeat(dims{-1}, len(c.x.Shape))
	m, err := Parse(c.file())
	check(t, err)
	return m
}

// bindOpen imports m with x in that form, and binds it. As a session does, it imports again where a condition fails.
func bindOpen(m *Model, form, shape formats.Shape) (*graph.Graph, error) {
	o := Options{Shapes: map[string]formats.Shape{"x": form}}
	for {
		open, err := m.Graph(o)
		if err != nil {
			return nil, err
		}
		bound, err := open.Bind(shape)
		failed, ok := errors.AsType[extent.ConditionError](err)
		if !ok || slices.Contains(o.Refuted, int(failed)) {
			return bound, err
		}
		o.Refuted = append(o.Refuted, int(failed))
	}
}

// compareOpen holds the graph that has one axis of x open to that for x's own shape. It returns what
// kept the first from being made, if the second can be.
func compareOpen(t *testing.T, m *Model, x *graph.Tensor, axis int) error {
	t.Helper()
	form := slices.Clone(x.Shape)
	form[axis] = extent.Symbol{Name: "n", Step: 1}.Extent()
	fixed, err := m.Graph(Options{Shapes: map[string]formats.Shape{"x": x.Shape}})
	if err != nil {
		return nil //nolint:nilerr // the model does not take this size
	}
	want, err := fixed.Eval(t.Context(), tensors{"x": x}, nil)
	if err != nil {
		return nil //nolint:nilerr // or these values
	}
	bound, err := bindOpen(m, form, x.Shape)
	if err == nil {
		err = bound.Verify()
	}
	if err != nil {
		return err
	}
	got, err := bound.Eval(t.Context(), tensors{"x": x}, nil)
	check(t, err)
	if g, w := got["y"], want["y"]; !g.Shape.Equal(w.Shape) || !slices.Equal(g.Data, w.Data) {
		t.Logf("at %v, with axis %d open", x.Shape, axis)
		wantTensor(t, g, w)
	}
	return nil
}

// stretch returns x with that extent along an axis, and its elements repeated to fill it.
func stretch(x *graph.Tensor, axis, size int) *graph.Tensor {
	longer := graph.NewTensor(x.Reshaped(slices.Replace(slices.Clone(x.Shape), axis, axis+1, size)...))
	for i := range longer.Data {
		longer.Data[i] = x.Data[i%len(x.Data)]
	}
	return longer
}

func TestOpenOperatorsAgreeWithFixedOnes(t *testing.T) {
	for name, c := range operatorCases {
		t.Run(name, func(t *testing.T) {
			m := c.anySize(t)
			for axis, e := range c.x.Shape {
				for _, size := range []int{e, e + 1, 2 * e, 7} {
					if len(c.x.Data) > 0 {
						_ = compareOpen(t, m, stretch(c.x, axis, size), axis) // some need fixed extents
					}
				}
			}
		})
	}
}

func TestShapeArithmeticStaysOpen(t *testing.T) {
	const far = 1<<63 - 1
	initializers := tensors{
		"k0": int64s(0), "k1": int64s(1), "k2": int64s(2), "k3": int64s(3), "k6": int64s(6), "m1": int64s(-1), "m2": int64s(-2), "m5": int64s(-5),
		"end": int64s(far), "front": int64s(-far), "zeros": int64s(0, 0, 0, 0, 0), "picks": int64s(-1, 0), "groups": int64s(1, 2, -1, 1),
		"s0": scalar[int64](0), "s2": scalar[int64](2), "s4": scalar[int64](4), "f0": scalar[float32](0), "f2": scalar[float32](2),
		"table": ramp(8), "w": noise(2, 2, 3), "scales": vector(1, 1, 1.5), "ones": int64s(1, 1), "window": vector(1, 2, 3), "long": int64s(0, 0, 3, 0, 0, 0),
		"thrice": int64s(1, 1, 3), "signal": int64s(2, -1, 1),
	}
	toFloat, toInteger, stride := intAttr("to", 1), intAttr("to", 7), intsAttr("strides", 2)
	branch := func(name, op string) message {
		return message{}.string(1, name).bytes(6, message{}.bytes(1, node(name+" = "+op+" x")).bytes(12, valueInfo(name, formats.Float32)))
	}
	either := node("y = If c", branch("then_branch", "Neg"), branch("else_branch", "Abs"))
	for name, body := range map[string][][]byte{
		"a slice to the end":      lines("y = Slice x m5 end k2 k2"),
		"a slice that is cut off": lines("y = Slice x k3 k6 k2"),
		"a slice backwards":       lines("y = Slice x m2 front k2 m2"),
		"the first half":          lines("h = Div n k2", "y = Slice x k0 h k2"),
		"a slice of a table":      lines("y = Slice table k0 n"),
		"negative indices":        nodes(node("y = Gather x picks", intAttr("axis", 2))),
		"Range":                   append(lines("e = Squeeze n", "r = Range s4 e s2"), node("y = Cast r", toFloat)),
		"Tile":                    nodes(node("r = Concat ones n", axis0), node("y = Tile x r")),
		"Reshape":                 lines("y = Reshape x groups"),
		"padding to a multiple":   append(lines("a = Neg n", "b = Mod a k3"), node("p = Concat zeros b", axis0), node("y = Pad x p")),
		"SAME padding":            nodes(node("y = Conv x w", stride, stringAttr("auto_pad", "SAME_LOWER"))),
		"SAME padding in floats": nodes(node("f = Cast n", toFloat), node("a = Div f f2"), node("b = Ceil a"), node("c = Mul b f2"), node("d = Sub c f"),
			node("e = Clip d f0"), node("i = Cast e", toInteger), node("p = Concat zeros i", axis0), node("y = Pad x p")),
		"ceil mode":        nodes(node("y = MaxPool x", stride, intsAttr("kernel_shape", 3), intsAttr("pads", 1, 1), intAttr("ceil_mode", 1))),
		"Resize by scales": nodes(node("y = Resize x _ scales", stringAttr("mode", "linear"))),
		"Resize to sizes":  lines("z = Mul s thrice", "y = Resize x _ _ z"),
		"If on a length":   append(lines("c = Greater n k6"), either),
		"If on a parity":   nodes(node("r = Mod n k2"), node("c = Cast r", intAttr("to", 9)), either),
		"the longest axis": lines("m = ReduceMax s", "y = ConstantOfShape m"),
		"a sequence":       nodes(node("q = SplitToSequence x", intAttr("axis", 1)), node("r = SequenceAt q s0"), node("u = SequenceInsert q r"), node("y = ConcatFromSequence u", intAttr("axis", 2))),
		"OneHot":           lines("v = Slice table k0 k2", "y = OneHot picks n v"),
		"STFT":             lines("a = Pad x long", "b = Transpose a", "c = Reshape b signal", "y = STFT c s2 window"),
	} {
		t.Run(name, func(t *testing.T) {
			c := operatorCase{x: noise(1, 2, 5), y: vector(), initializers: initializers, nodes: append(lines("s = Shape x", "n = Gather s k2"), body...)}
			m := c.anySize(t)
			must(m.Graph(Options{Shapes: map[string]formats.Shape{"x": c.x.Shape}}))
			for n := 1; n < 13; n++ {
				if err := compareOpen(t, m, noise(1, 2, n), 2); err != nil {
					t.Errorf("at a length of %d: %v", n, err)
				}
			}
		})
	}
}
