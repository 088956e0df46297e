package solver

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestInfeasibleNamesTheFault(t *testing.T) {
	const depthwise, pointwise, add, output = 2, 3, 4, 5 // nodes of the fixture
	const filtered, sum = 2, 4                           // its tensors
	tests := []struct {
		damage       func(*Problem)
		node, tensor int
		want         string
	}{{
		func(p *Problem) { p.Nodes[add].Choices = nil },
		add, -1, `node "add" has no choices`,
	}, {
		func(p *Problem) { p.Nodes[output].Choices[0].Inputs[0] = slices.Index(p.Labels, "NHWC") },
		output, sum, `node "output" needs tensor "sum" in "NHWC", but no relayouts lead there from "NCHW8" or "NCHW"`,
	}, {
		func(p *Problem) {
			p.Nodes[depthwise].Choices = p.Nodes[depthwise].Choices[2:]
			p.Nodes[pointwise].Choices = p.Nodes[pointwise].Choices[:1]
		},
		pointwise, filtered, `node "pointwise" needs tensor "filtered" in "NCHW", but no relayouts lead there from "fused"`,
	}}
	for _, test := range tests {
		p := readFixture(t)
		test.damage(p)
		_, err := Solve(p, Options{})
		checkError(t, err, "infeasible: "+test.want)
		if e, ok := errors.AsType[*InfeasibleError](err); !ok || e.Node != test.node || e.Tensor != test.tensor {
			t.Errorf("error = %#v, want node %d and tensor %d", err, test.node, test.tensor)
		}
	}
}

// Each tensor can be served on its own, but split makes them equal and join
// needs them to differ.
func TestInfeasibleAroundALoop(t *testing.T) {
	p := &Problem{
		Labels:  []string{"A", "B"},
		Tensors: make([]Tensor, 2),
		Nodes: []Node{
			{Name: "split", Outputs: []int{0, 1}, Choices: []Choice{{Outputs: []int{0, 0}}, {Outputs: []int{1, 1}}}},
			{Name: "join", Inputs: []int{0, 1}, Choices: []Choice{{Inputs: []int{0, 1}}, {Inputs: []int{1, 0}}}},
		},
	}
	_, err := Solve(p, Options{})
	checkError(t, err, `infeasible: no choice of node "join" fits the labels that the nodes before it can agree on`)
}

func TestMalformedProblems(t *testing.T) {
	addLabels := func(p *Problem, count int) {
		for range count {
			p.Tensors[0].Relayouts = append(p.Tensors[0].Relayouts, Relayout{To: len(p.Labels)})
			p.Labels = append(p.Labels, "")
		}
	}
	for want, damage := range map[string]func(*Problem){
		`tensor "image": relayout 0: label 4 is out of range: there are 4`:    func(p *Problem) { p.Tensors[0].Relayouts[0].To = 4 },
		`node "stem": input tensor -1 is out of range: there are 5`:           func(p *Problem) { p.Nodes[1].Inputs[0] = -1 },
		`node "stem": output tensor 5 is out of range: there are 5`:           func(p *Problem) { p.Nodes[1].Outputs[0] = 5 },
		`node "stem": choice 0: input label 7 is out of range: there are 4`:   func(p *Problem) { p.Nodes[1].Choices[0].Inputs[0] = 7 },
		`node "stem": choice 0: output label -1 is out of range: there are 4`: func(p *Problem) { p.Nodes[1].Choices[0].Outputs[0] = -1 },
		`node "stem": choice 0: cost NaN is not between 0 and 1e+15`:          func(p *Problem) { p.Nodes[1].Choices[0].Cost = math.NaN() },
		`tensor "image": more than 32 labels`:                                 func(p *Problem) { addLabels(p, 300) },
		`tensor "image": 21 labels, but a tensor consumed more than 10 times may have only 20`: func(p *Problem) {
			addLabels(p, 19)
			p.Nodes = append(p.Nodes, Node{Inputs: make([]int, 10)})
		},
	} {
		p := readFixture(t)
		damage(p)
		_, err := Solve(p, Options{})
		checkError(t, err, want)
	}
	_, err := Solve(nil, Options{})
	checkError(t, err, "nil problem")
	_, err = Solve(new(Problem), Options{Budget: -1})
	checkError(t, err, "budget -1 is negative")
}
