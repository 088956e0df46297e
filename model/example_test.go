package model_test

import (
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
)

func ExampleModel_Graph() {
	m, err := model.Open("../examples/mobilenet_v2.yaml")
	if err != nil {
		log.Fatal(err)
	}
	g, err := m.Graph(model.Options{
		Shapes:  map[string]formats.Shape{"image": {4, 3, 224, 224}},
		Outputs: []string{"block3.project"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(g.Nodes), "nodes give", g.Outputs[0].Value.Type)
	// Output: 9 nodes give float32 4x24x56x56
}

// Blur is an operator of our own.
type Blur struct {
	Radius   int
	EdgeGain float32
}

func (Blur) Kind() string { return "Blur" }

func (Blur) Infer(in []graph.Type) ([]graph.Type, error) { return in, nil }

func init() {
	if err := model.Register(Blur{Radius: 1}); err != nil {
		log.Fatal(err)
	}
}

func ExampleRegister() {
	// An init function has called model.Register(Blur{Radius: 1}).
	m, err := model.Parse([]byte(`
version: 1
inputs: [{name: x, shape: [1, 3, 8, 8]}]
nodes: [{name: y, op: Blur, inputs: [x], edge_gain: 0.5}]
outputs: [y]`))
	if err != nil {
		log.Fatal(err)
	}
	g, err := m.Graph(model.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", g.Nodes[0].Op)
	// Output: {Radius:1 EdgeGain:0.5}
}
