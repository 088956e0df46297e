package layoutopt_test

import (
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestOpaqueNodesArePlannedButNotRun(t *testing.T) {
	m, err := model.Parse([]byte(`version: 1
metadata: [{key: author, value: us}]
inputs: [{name: x, shape: [1, 8, 6, 6]}]
nodes:
  - {name: a, op: Depthwise, inputs: x, kernel: 1}
  - {name: c, op: Constant, value: 1}
  - {name: noise, op: Opaque, type: Bernoulli, inputs: c, operands: [{}], results: [{}]}
  - {name: u, op: Opaque, domain: com.example, type: Warp, inputs: [a, noise], operands: [{shape: [1, 8, 6, 6]}, {}], results: [{shape: [1, 8, 3, 3]}, {shape: [0]}]}
  - {name: y, op: Depthwise, inputs: u.0, kernel: 1}
outputs: [y]`))
	if err != nil {
		t.Fatal(err)
	}
	g, err := m.Graph(model.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range profiles.Targets() {
		c, err := gopt.NewContext(target)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := gopt.Optimize(g, c, gopt.Options{})
		if err != nil || plan.Graph.Metadata["author"] != "us" {
			t.Fatalf("%s: got %v and %v, want a plan with the metadata", target, plan, err)
		}
		if _, err := dispatch.Compile(t.Context(), plan.Graph, dispatch.Options{}); err == nil || !strings.Contains(err.Error(), "(ai.onnx.Bernoulli): the operator is not supported") {
			t.Errorf("%s: compiling gave %v", target, err)
		}
	}
}
