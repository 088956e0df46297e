package layoutopt_test

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

const version1Plan = "testdata/v1_plan.yaml"

func TestVersion1PlanRuns(t *testing.T) {
	m, o := load(t, version1Plan), options{}
	if own, foreign := cpuTargets(t); foreign == profiles.X86 {
		o = append(o, layoutopt.WithTarget(own))
	}
	p := compile(t, m, o...)
	checkAgainstEval(t, p, m, noise(p, 1))

	saved, err := m.Graph(model.Options{})
	check(t, err)
	host, _, err := dispatch.Host("avx2")
	if kept := slices.Equal(planOf(p.Graph()), planOf(saved)); kept != (err == nil && host.ISA != "sse4" && host.ISA != "go") {
		t.Errorf("on %q the plan was kept: %t", host.ISA, kept)
	}
}
