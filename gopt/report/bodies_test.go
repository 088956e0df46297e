package report

import (
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// lastIsBest saves 3 on a Softmax in NHWC, where a relayout costs 10.
type lastIsBest struct{}

func (lastIsBest) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	cost := 10.0
	if s.Op.Kind() == "Softmax" && s.Format.In == formats.NHWC {
		cost = 7
	}
	return profiles.Kernel{Name: "any", Cost: cost}, !s.FusedIn && !s.FusedOut
}

func softmaxLoop(t *testing.T, trips int) *graph.Graph {
	add := func(g *graph.Graph, name string, op graph.Op, inputs ...*graph.Value) []*graph.Value {
		n, err := g.Add(name, op, inputs...)
		if err != nil {
			t.Fatal(err)
		}
		return n.Outputs
	}
	g, body := &graph.Graph{}, &graph.Graph{}
	operands := []*graph.Value{
		add(g, "limit", opr.Constant{Value: graph.TensorOf([]int64{int64(trips)})})[0],
		add(g, "go", opr.Constant{Value: graph.TensorOf([]bool{true})})[0],
		g.AddInput("x", graph.Float32(1, 8, 4, 4)),
	}
	for _, v := range operands {
		body.AddInput(v.Name, v.Type)
	}
	body.AddOutput(body.Inputs[1].Value)
	body.AddOutput(add(body, "inner", opr.Softmax{Axis: 1}, body.Inputs[2].Value)[0])
	g.AddOutput(add(g, "repeat", opr.While{Body: body, Carried: 2, Trips: trips}, operands...)[1])
	return g
}

// Relayouts on both sides of a loop pay only over many trips.
func TestALoopIsPlannedAndShownWithItsBody(t *testing.T) {
	for trips, want := range map[int]struct {
		format formats.Format
		cost   float64
	}{6: {formats.NCHW, 60}, 7: {formats.NHWC, 69}} {
		r := optimize(t, softmaxLoop(t, trips), profiles.X86, lastIsBest{})
		all := r.Graph.AllNodes()
		if inner := all[len(all)-1]; inner.Plan.Format.In != want.format || r.Cost != want.cost || !r.Optimal {
			t.Errorf("%d trips: %s is in %v, for %v in all; want %v", trips, inner.Name, inner.Plan.Format, r.Cost, want)
		}
		var text, json, dot, html, explained strings.Builder
		for _, err := range []error{Text(&text, r), JSON(&json, r), DOT(&dot, r), HTML(t.Context(), &html, r), Explain(t.Context(), &explained, r, "repeat")} {
			if err != nil {
				t.Fatal(err)
			}
		}
		for _, page := range []*strings.Builder{&text, &json, &dot, &html, &explained} {
			if !strings.Contains(page.String(), "inner") || !strings.Contains(page.String(), "repeat") {
				t.Errorf("this lacks the loop or its body:\n%s", page)
			}
		}
		if !strings.Contains(explained.String(), "NHWC") {
			t.Errorf("the explanation does not price the carried value's formats:\n%s", &explained)
		}
	}
}
