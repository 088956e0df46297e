package layoutopt_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

func lineOf(width int) formats.Shape { return formats.Shape{1, 3, 8, width} }

var widths = layoutopt.WithShapeRange("line", lineOf(1), lineOf(70))

func wantInputError(t *testing.T, err error, part string) {
	t.Helper()
	wantError(t, err, part)
	if bad, ok := errors.AsType[*layoutopt.InputError](err); !ok || bad.Input != "line" {
		t.Errorf("%v is no InputError about the line", err)
	}
}

func TestEachClassOfARangeIsPlannedAndProved(t *testing.T) {
	for _, target := range append(profiles.Targets(), profiles.ONNX) {
		result, err := layoutopt.Optimize(t.Context(), load(t, line), widths, layoutopt.WithTarget(target))
		check(t, err)
		var classes []string
		for _, class := range result.Classes {
			classes = append(classes, fmt.Sprint(class.Plan.Ranges, class.Typical, class.Optimal))
			bound, err := result.Graph.Bind(class.Plan.ShapeRanges()[0].Min)
			check(t, errors.Join(err, bound.Verify()))
			if !slices.Equal(planOf(bound), planOf(class.Graph)) {
				t.Errorf("on %s, binding does not give the plan of %v", target, class.Plan.Ranges)
			}
		}
		want := "[line_3=1:3] [1x3x8x2] true, [line_3=4:15] [1x3x8x8] true, [line_3=16:63] [1x3x8x32] true, [line_3=64:70] [1x3x8x70] true"
		if got := strings.Join(classes, ", "); got != want {
			t.Errorf("on %s the classes are %s", target, got)
		}
		if middle := result.Classes[2]; middle.Memory().Arena <= middle.PeakBytes() && target == profiles.ONNX {
			t.Errorf("the arena of %d bytes is not that of the class's largest size", middle.Memory().Arena)
		}
		if got := formats.ExtentText(result.Graph.Outputs[0].Value.Shape[3]); got != "floor((line_3+1)/2)" {
			t.Errorf("the output is %s wide", got)
		}
	}
	_, err := layoutopt.Optimize(t.Context(), load(t, line), layoutopt.WithShapeRange("line", []int{1, 3, 1, 1}, []int{64, 3, 256, 256}))
	wantError(t, err, "more than the limit of 64 size classes")
}

func TestASavedRangeRunsWithoutPlanning(t *testing.T) {
	source, folder := load(t, line), t.TempDir()
	result, err := layoutopt.Optimize(t.Context(), source, widths)
	check(t, err)
	check(t, model.SaveONNX(filepath.Join(folder, "real.onnx"), result.Graph))
	// Random weights are not saved, unless they pass for real ones.
	result.Graph.Metadata = nil
	check(t, model.Save(filepath.Join(folder, "plan.yaml"), result.Graph))
	quiet := layoutopt.WithNotices(func(notice string) { t.Error(notice) })
	for _, name := range []string{"plan.yaml", "real.onnx"} {
		saved := load(t, filepath.Join(folder, name))
		s, again := newSession(t, saved, quiet), newSession(t, saved, layoutopt.WithPrefer(formats.NHWC))
		for _, width := range []int{1, 3, 4, 17, 63, 70} {
			c, p := newTrial(t, source, lineOf(width)), compile(t, saved, quiet, layoutopt.WithShape("line_3", width))
			if class := result.Graph.ClassFor(lineOf(width)); name == "plan.yaml" && !slices.Equal(planOf(p.Graph()), planOf(class)) {
				t.Errorf("at %d the program does not have the plan of %v", width, class.Ranges)
			}
			for _, run := range []func() ([]*layoutopt.Tensor, error){
				func() ([]*layoutopt.Tensor, error) { return s.Run(t.Context(), c.inputs...) },
				func() ([]*layoutopt.Tensor, error) { return again.Run(t.Context(), c.inputs...) },
				func() ([]*layoutopt.Tensor, error) { return p.Run(t.Context(), c.inputs...) },
			} {
				got, err := run()
				check(t, err)
				if !slices.EqualFunc(got[0].Float64s(), c.want[0].Float64s(), func(x, y float64) bool { return math.Abs(x-y) <= 1e-4*(1+math.Abs(y)) }) {
					t.Errorf("at %d %s differs from its source", width, name)
				}
			}
		}
		if s.Stats().Plans != 0 || again.Stats().Plans != 4 {
			t.Errorf("%s took %d plans, and %d with other options", name, s.Stats().Plans, again.Stats().Plans)
		}
		_, _, err = s.Prepare(t.Context(), lineOf(71))
		wantInputError(t, err, "the session is for 1x3x8x1:70")
		_, err = layoutopt.Compile(t.Context(), saved, layoutopt.WithShape("line", lineOf(71)...))
		wantInputError(t, err, "is 1x3x8x1:70, so it cannot be 1x3x8x71")
		_, err = layoutopt.Compile(t.Context(), saved)
		wantError(t, err, `a Program has one shape: use a Session, or fix it, as in WithShape("line", 1, 3, 8, 70)`)
	}
}

func TestSessionKeepsToItsRangesAndDimensions(t *testing.T) {
	m := load(t, line)
	s := newSession(t, m, widths)
	newTrial(t, m, lineOf(33)).run(t, s)
	_, _, err := s.Prepare(t.Context(), lineOf(71))
	wantInputError(t, err, "the session is for 1x3x8x1:70")

	named := parse(t, `{version: 2, dimensions: [{name: h, min: 1, max: 9}, {name: w, min: 1, max: 9}],
inputs: [{name: line, shape: [h, w]}], nodes: [{name: y, op: Elemwise, mode: relu, inputs: [line]}], outputs: [y]}`)
	s = newSession(t, named, layoutopt.WithShape("h", 2), layoutopt.WithShapeRange("w", []int{2}, []int{5}))
	_, _, err = s.Prepare(t.Context(), formats.Shape{2, 5})
	check(t, err)
	_, _, err = s.Prepare(t.Context(), formats.Shape{3, 5})
	wantInputError(t, err, "the session is for 2x2:5")
}

func TestCostTablesPriceEachClass(t *testing.T) {
	m := parse(t, `{version: 1, inputs: [{name: line, shape: [1, 3, 8, -1]}], nodes: [{name: y, op: ConvBias, inputs: [line], channels: 8, kernel: 1}], outputs: [y]}`)
	var sites bytes.Buffer
	check(t, layoutopt.WriteSites(t.Context(), &sites, m, widths))
	rows, err := csv.NewReader(&sites).ReadAll()
	check(t, err)
	// NHWC is cheap in one class alone.
	for _, row := range rows[1:] {
		cost := map[string]string{"NCHW": "10", "NHWC": "100"}[row[4]]
		if row[2] == "Relayout" || row[4] == "NHWC" && row[0] == "1x3x8x4:15" {
			cost = "1"
		}
		row[slices.Index(rows[0], "cost_us")] = cost
	}
	check(t, csv.NewWriter(&sites).WriteAll(rows))
	table, err := gopt.ReadCosts(&sites)
	check(t, err)
	result, err := layoutopt.Optimize(t.Context(), m, widths, layoutopt.WithCosts(table))
	check(t, err)
	for i, want := range []float64{10, 3, 10, 10} {
		if result.Classes[i].Cost != want {
			t.Errorf("class %d costs %v, want %v", i, result.Classes[i].Cost, want)
		}
	}
	result, err = layoutopt.Optimize(t.Context(), m, layoutopt.WithShape("line", lineOf(5)...), layoutopt.WithCosts(table))
	if err != nil || result.Cost != 3 {
		t.Errorf("one size of the cheap class gives %+v and %v", result, err)
	}
	_, err = layoutopt.Optimize(t.Context(), m, layoutopt.WithShape("line", lineOf(99)...), layoutopt.WithCosts(table))
	wantError(t, err, "neither its size_class nor any other holds inputs of [1x3x8x99]")
}
