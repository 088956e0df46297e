package layoutopt_test

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

func parse(t *testing.T, text string) *layoutopt.Model {
	t.Helper()
	m, err := layoutopt.LoadBytes([]byte(text))
	check(t, err)
	return m
}

func TestRunNamed(t *testing.T) {
	m := parse(t, `{version: 1, inputs: [{name: left, shape: [-1]}, {name: right, shape: [-1]}], outputs: [less, minus],
nodes: [{name: less, op: Elemwise, mode: sub, inputs: [left, right]}, {name: minus, op: Elemwise, mode: neg, inputs: [right]}]}`)
	type named = map[string]*layoutopt.Tensor
	left, right := layoutopt.TensorOf([]float32{5}, 1), layoutopt.TensorOf([]float32{2}, 1)
	p, s := compile(t, m), newSession(t, m)
	for _, run := range []func(named) (named, error){
		func(in named) (named, error) { return p.RunNamed(t.Context(), in) },
		func(in named) (named, error) { return s.RunNamed(t.Context(), in) },
	} {
		got, err := run(named{"right": right, "left": left})
		if check(t, err); len(got) != 2 || got["less"].Float64s()[0] != 3 || got["minus"].Float64s()[0] != -2 {
			t.Errorf("got %v", got)
		}
		_, err = run(named{"left": left})
		wantError(t, err, `input "right" is missing`)
		_, err = run(named{"left": left, "rihgt": right})
		wantError(t, err, `unknown input "rihgt"`)
	}

	cut := newSession(t, m, layoutopt.WithOutputs("minus"))
	got, err := cut.Run(t.Context(), layoutopt.TensorOf([]float32{1, 2}, 2))
	if check(t, err); !slices.Equal(cut.Inputs(), []string{"right"}) || !slices.Equal(got[0].Float64s(), []float64{-1, -2}) {
		t.Errorf("the cut reads %v, and gives %v", cut.Inputs(), got[0].Float64s())
	}
}

func TestFloat32Ports(t *testing.T) {
	m := parse(t, `{version: 1, inputs: [{name: x, dtype: float16, shape: [3]}], outputs: [y, x], nodes: [
{name: x/float16, op: Cast, dtype: float32, inputs: [x]}, {name: minus, op: Elemwise, mode: neg, inputs: [x/float16]}, {name: y, op: Cast, dtype: float16, inputs: [minus]}]}`)
	floats, halves := layoutopt.TensorOf([]float32{1.5, -2, 1024}, 3), compile(t, m)
	_, err := halves.Run(t.Context(), floats)
	wantError(t, err, "WithFloat32Ports(true)")
	_, err = layoutopt.ElementsOf[float32](halves.NewOutputs()[0])
	wantError(t, err, "WithFloat32Ports(true)")
	_, err = layoutopt.ElementsOf[int64](floats)
	wantError(t, err, "holds float32, not int64")
	_, err = layoutopt.ElementsOf[int64](nil)
	wantError(t, err, "is nil")

	got, err := compile(t, m, layoutopt.WithFloat32Ports(true)).RunNamed(t.Context(), map[string]*layoutopt.Tensor{"x": floats})
	check(t, err)
	for name, want := range map[string][]float32{"y": {-1.5, 2, -1024}, "x": {1.5, -2, 1024}} {
		if elements, err := layoutopt.ElementsOf[float32](got[name]); !slices.Equal(elements, want) {
			t.Errorf("%s is %v, want %v: %v", name, elements, want, err)
		}
	}
}

func TestAWrongShapeSaysHowToGetIt(t *testing.T) {
	_, err := layoutopt.Compile(t.Context(), load(t, line))
	wantError(t, err, `as in WithShape("line", 1, 3, 224, 224)`)
	p := compile(t, load(t, block))
	for want, shape := range map[string][]int{
		`compile with WithShape("image", 2, 3, 32, 32) or use a Session`: {2, 3, 32, 32},
		"the model does not allow that shape":                            {1, 3, 16, 16},
		"the axis order is wrong":                                        {1, 32, 32, 3},
	} {
		inputs := []*layoutopt.Tensor{graph.NewTensor(graph.Float32(shape...))}
		_, err := p.Run(t.Context(), inputs...)
		wantError(t, err, want)
		wantError(t, p.RunInto(t.Context(), inputs, p.NewOutputs()), want)
	}
}

func TestRunConvertsAnyFormat(t *testing.T) {
	for _, dtype := range []string{"float32", "float16", "uint8", "int8", "int32", "int64"} {
		p := compile(t, parse(t, `{version: 1, inputs: [{name: x, dtype: `+dtype+`, shape: [2, 3, 5, 9]}], nodes: [], outputs: [x]}`))
		want, values := graph.NewTensor(p.Inputs()[0].Type), make([]float64, 270)
		for i := range values {
			values[i] = float64(i % 101)
		}
		want.SetFloat64s(values)
		for _, format := range []formats.Format{formats.NHWC, formats.NCHW8, formats.CHWN4, "NCHW4h4w4c"} {
			if got, err := p.Run(t.Context(), want.To(format)); err != nil || !sameBytes(got, []*layoutopt.Tensor{want}) {
				t.Errorf("%s in %s goes wrong: %v", dtype, format, err)
			}
		}
	}
}
