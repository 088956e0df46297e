package model

import (
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

func TestAliasesLeadIntoBodiesAndPastCuts(t *testing.T) {
	named := func(name, line string, attributes ...[]byte) message {
		return node(line, attributes...).string(3, name)
	}
	branch := func(attribute, name, line string) message {
		body := message{}.bytes(1, named(name, line)).bytes(12, valueInfo(line[:1], formats.Float32))
		return message{}.string(1, attribute).bytes(6, body)
	}
	for condition, want := range map[string]map[string]graph.Alias{
		"positive": {"/If": {Node: "z"}, "/then": {Node: "a"}, "/else": {Node: "b"}},
		"always":   {"/If": {Node: "a", Fate: graph.Merged}, "/then": {Node: "a"}, "/else": {}},
	} {
		g, err := build(onnxFile(17, onnxGraph(graph.Float32(1), formats.Int64, tensors{"zero": vector(0), "always": scalar(true)},
			named("/Greater", "positive = Greater x zero"),
			named("/If", "z = If "+condition, branch("then_branch", "/then", "a = Exp x"), branch("else_branch", "/else", "b = Neg x")),
			named("/NonZero", "found = NonZero z"), named("/Neg", "y = Neg found"),
		)), Options{})
		check(t, err)
		for name, alias := range want {
			if g.Aliases[name] != alias {
				t.Errorf("on %s, %s is %v, want %v", condition, name, g.Aliases[name], alias)
			}
		}
		if g.Aliases["/Neg"].Node != g.Outputs[0].Value.Producer.Name {
			t.Errorf("on %s, the last node is %v", condition, g.Aliases["/Neg"])
		}
	}
}
