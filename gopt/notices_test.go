package gopt_test

import (
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/gopt/report"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestAPlanSaysWhenMuchIsInPortableGo(t *testing.T) {
	for outputs, told := range map[int]bool{16: true, 4096: false} {
		g := &graph.Graph{}
		angles, _ := g.Add("angles", opr.Trig{Mode: opr.Tan}, g.AddInput("x", graph.Float32(1, 16, 64, 64)))
		mix, err := g.Add("mix", opr.ConvBias{Conv: conv(outputs, 16, 5, 1)}, angles.Outputs[0])
		if err != nil {
			t.Fatal(err)
		}
		g.AddOutput(mix.Outputs[0])
		r, err := gopt.Optimize(g, contextOf(t, profiles.X86), gopt.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		if err := report.Text(&text, r); err != nil {
			t.Fatal(err)
		}
		notices := strings.Join(r.Notices, "\n")
		if strings.Contains(notices, `"angles" (Trig, trig/f32/go)`) != told || strings.Contains(text.String(), "In portable Go: 1 node") != told {
			t.Errorf("with %d outputs, the notices are %q and the report is:\n%s", outputs, notices, &text)
		}
	}
}
