package schema

import "github.com/layoutopt/layoutopt/model/internal/ports"

// Contents counts the weights file, and no tensor in the text.
func (d *Document) Contents() ports.Contents {
	var c ports.Contents
	for _, n := range d.allNodes() {
		c.Nodes = append(c.Nodes, ports.Node{Name: n.name, Kind: n.operator.defaults.Kind()})
	}
	if d.weights != nil {
		c.WeightBytes = d.weights.size
	}
	return c
}

// Target names what the model's plan is for, and is empty if it has none.
func (d *Document) Target() string { return d.target }
