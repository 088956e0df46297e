package model

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/model/internal/export"
	"github.com/layoutopt/layoutopt/model/internal/schema"
	"github.com/layoutopt/layoutopt/profiles"
)

// withShapes reads settings as in seq=5:128.
func withShapes(settings ...string) Options {
	o := Options{Shapes: map[string]formats.Shape{}, Ranges: map[string]formats.ShapeRange{}, Logger: notice.Discard}
	for _, setting := range settings {
		name, text, _ := strings.Cut(setting, "=")
		if r := must(formats.ParseShapeRange(text)); r.Min.Equal(r.Max) {
			o.Shapes[name] = r.Min
		} else {
			o.Ranges[name] = r
		}
	}
	return o
}

func describeRanges(g *graph.Graph) string {
	var words []string
	for _, port := range g.Inputs {
		words = append(words, port.Value.Shape.String())
	}
	for _, r := range g.Ranges {
		words = append(words, r.String())
	}
	return strings.Join(words, " ")
}

func TestRangesByInputAndByDimension(t *testing.T) {
	text := withDimensions([]string{"ids", "batch", "seq"}, []string{"mask", "batch", "seq"})
	for _, c := range []struct {
		file           []byte
		settings, want string
	}{
		{text, "seq=5:128", "1x{seq} 1x{seq} seq=5:128"},
		{text, "seq=5:128 batch=2", "2x{seq} 2x{seq} seq=5:128"},
		{text, "ids=1:4x5:9", "{batch}x{seq} {batch}x{seq} batch=1:4 seq=5:9"},
		{text, "ids=1x5:9 mask=1x2:3", "1x{seq} 1x{seq_} seq=5:9 seq_=2:3"},
		{text, "seq=5:128 mask=3x7", "3x7 3x7"},
		{text, "seq=5:128 mask=1x4", `is ?x5:128, so it cannot be 1x4`},
		{text, "seq=5:128 ids=1x200:300", "so it cannot be"},
		{text, "batch=1:4", "fix its open dimensions"},
		{text, "ids=5:9", `input "ids" is ?x?, so it cannot be 5:9`},
		{text, "sep=5:9", `did you mean "seq"`},
		{withDimensions([]string{"x", "?", "?"}), "=2:3x2:3", "{x_0}x{x_1} x_0=2:3 x_1=2:3"},
		{withDimensions([]string{"x", "n", "n"}), "x=2:3x2:3", "{x_0}x{x_1} x_0=2:3 x_1=2:3"},
		{withDimensions([]string{"x", "n", "n"}), "n=2:3", "{n}x{n} n=2:3"},
	} {
		g, err := build(c.file, withShapes(strings.Fields(c.settings)...))
		if err != nil {
			wantError(t, err, c.want)
		} else if describeRanges(g) != c.want {
			t.Errorf("%s gives %s, want %s", c.settings, describeRanges(g), c.want)
		}
	}
}

func TestRangesThatTheModelNarrows(t *testing.T) {
	file := func(nodes ...[]byte) []byte {
		return onnxFile(17, floatModel(dims{1, 1, 1, -1}, tensors{"scales": vector(1, 1, 1, 4), "w": ramp(1, 1, 1, 9)}, nodes...))
	}
	var told strings.Builder
	o := withShapes("open=5:22")
	o.Logger = slog.New(slog.NewTextHandler(&told, nil))
	pyramid := file(node("small = MaxPool x", intsAttr("kernel_shape", 1, 4), intsAttr("strides", 1, 4)), node("large = Resize small _ scales"), node("y = Add x large"))
	g := must(build(pyramid, o))
	if !slices.Equal(g.Ranges, []graph.Range{{Name: "open", Min: 8, Max: 20, Step: 4}}) || !strings.Contains(told.String(), "open must be a multiple of 4, because of node") {
		t.Errorf("the ranges are %+v, with the notice %q", g.Ranges, &told)
	}
	_, err := g.Bind(formats.Shape{1, 1, 1, 10})
	wantError(t, err, "open is a multiple of 4, such as 8 or 12")
	_, err = build(pyramid, withShapes("open=5:7"))
	wantError(t, err, "nothing from 5 to 7 suits open")
	_, err = build(file(node("y = Conv x w")), withShapes("open=2:100"))
	wantError(t, err, "cannot reach 1x1x1x2", "open is 1x1x1x9")
	// The Slice takes all of a short input, and nine of a long one.
	cut := onnxFile(17, floatModel(dims{-1}, tensors{"from": int64s(-9), "to": int64s(1 << 40)}, node("y = Slice x from to")))
	for setting, want := range map[string]string{"open=2:8": "8", "open=10:20": "9"} {
		bound := must(build(cut, withShapes(setting)))
		end := bound.ShapeRanges()[0].Max
		if got := must(bound.Bind(end)).Outputs[0].Value.Shape.String(); got != want {
			t.Errorf("with %s the slice of %v is %s", setting, end, got)
		}
	}
	_, err = build(file(node("y = Add x w")), withShapes("open=2:100"))
	wantError(t, err, "open must be fixed", "(Add)")
}

const openModel = `version: 2
dimensions: [{name: n, min: 2, max: 40, step: 2}]
conditions: [38 - n]
inputs: [{name: x, shape: [1, n]}]
nodes:
  - {name: pairs, op: Reshape, inputs: [x], shape: [n/2, 2]}
  - {name: y, op: Slice, inputs: [pairs], start: [0, 1], size: [floor((n+2)/4), 1]}
outputs: [y]
`

func TestExpressionsInYAML(t *testing.T) {
	g := must(build(openModel, Options{}))
	wantSameGraph(t, must(build(yamlOf(g), Options{})), g)
	out := must(must(build(openModel, withShapes("n=6"))).Eval(t.Context(), tensors{"x": floats(dims{1, 6}, 1, 2, 3, 4, 5, 6)}, nil))
	wantTensor(t, out["y"], floats(dims{2, 1}, 2, 4))
	if got := must(Parse([]byte(openModel))).Outputs()[0].Shape; !got.Equal(dims{-1, 1}) {
		t.Errorf("the output is declared as %v", got)
	}
	for setting, want := range map[string]string{"n=7": "n is a multiple of 2", "x=1x42": "is 1x2:40, so it cannot be 1x42", "n=40": "is negative"} {
		_, err := build(openModel, withShapes(setting))
		if _, ok := errors.AsType[*graph.InputError](err); !ok {
			t.Errorf("%s: %v is no InputError", setting, err)
		}
		wantError(t, err, want)
	}
	for _, c := range [][3]string{
		{"n/2", "n/4", `line 6: node "pairs" (Reshape): shape: expression "n/4": a division may leave a remainder`},
		{"n/2", "m/2", "want a whole number or a dimension: n"},
		{"[1, n]", "[1, 2*n]", "want an extent, or the name of a dimension"},
		{"[1, n]", "[-1, n]", "want an extent, or the name of a dimension"},
		{"min: 2", "min: 3", "multiples of its step"},
		{"step: 2}", "step: 2}, {name: m, min: 1, max: 2}", `dimension "m" is given twice, or no input has it`},
		{"version: 2", "version: 1", `unknown key "dimensions"`},
		{"outputs: [y]", "outputs: [y]\nclasses: [{dimensions: [{name: n, min: 2, max: 50, step: 2}], outputs: [y]}]", "line 9: a class must have the model's inputs"},
	} {
		_, err := build(strings.Replace(openModel, c[0], c[1], 1), Options{})
		wantError(t, err, c[2])
	}
}

func asONNX(g *graph.Graph) ([]byte, error) {
	var data bytes.Buffer
	file, err := export.New(g)
	if err == nil {
		err = file.Write(&data, "")
	}
	return data.Bytes(), err
}

// TestOperatorsKeepTheirDimensionsOpen opens each axis of each known answer in turn. Where the model allows that, its plan must
// give the source's results at two sizes, once it is saved and once it is exported.
func TestOperatorsKeepTheirDimensionsOpen(t *testing.T) {
	opened, exports := 0, 0
	for name, c := range operatorCases {
		for axis, own := range c.x.Shape {
			declared, large := c, slices.Clone(c.x.Shape)
			declared.x, large[axis] = &graph.Tensor{Type: c.x.Reshaped(slices.Clone(c.x.Shape)...)}, 3*own+2
			declared.x.Shape[axis] = -1
			source := must(Parse(declared.file()))
			o := withShapes()
			o.Ranges["x"] = formats.ShapeRange{Min: c.x.Shape, Max: large}
			g, err := source.Graph(o)
			if err != nil {
				continue
			}
			opened++
			t.Run(name, func(t *testing.T) {
				plan := must(gopt.Optimize(g, must(gopt.NewContext(profiles.X86)), gopt.Options{})).Graph
				var text bytes.Buffer
				draft := must(schema.NewDraft(plan))
				check(t, draft.Write(&text, "weights"))
				copies := []*Model{must(OpenFS(fstest.MapFS{"plan": {Data: text.Bytes()}, "weights": {Data: safetensorsOf(draft.Tensors)}}, "plan"))}
				if standard, err := asONNX(g); err == nil {
					calls := must(asONNX(plan))
					copies, exports = append(copies, must(Parse(standard)), must(Parse(calls)), must(Parse(withoutRecord(calls)))), exports+1
				} else if _, fixed := asONNX(must(build(c.file(), Options{}))); fixed == nil {
					wantError(t, err, "ONNX has no form for it while")
				}
				ends := g.ShapeRanges()[0]
				for _, shape := range []formats.Shape{ends.Min, ends.Max} {
					x := graph.NewTensor(c.x.Reshaped(shape...))
					for i := range x.Data {
						x.Data[i] = c.x.Data[i%len(c.x.Data)]
					}
					evaluate := func(m *Model) (tensors, error) {
						return must(m.Graph(Options{Shapes: map[string]formats.Shape{"x": shape}, Logger: notice.Discard})).Eval(t.Context(), tensors{"x": x}, nil)
					}
					want, err := evaluate(source)
					for i := 0; i < len(copies) && err == nil; i++ {
						wantTensor(t, must(evaluate(copies[i]))["y"], want["y"])
					}
				}
			})
		}
	}
	if opened < len(operatorCases)/2 || exports < opened*9/10 {
		t.Errorf("%d cases have %d axes that open, and %d of those are exported", len(operatorCases), opened, exports)
	}
}
