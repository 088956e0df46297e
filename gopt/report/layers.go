package report

// The drawing is layered, in the manner of Sugiyama: a node stands one layer to the right of its
// last producer, and a value that skips layers gets a lane through each. One sweep from the left
// then orders each layer by where its cells' sources lie, and keeps edges level where it can.

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
)

// Sizes are in pixels.
const (
	boxWidth, boxHeight = 104, 52
	layerPitch          = boxWidth + 22
	cellGap             = 9
)

// mostCells is about what a browser draws without a pause.
const mostCells = 20_000

// A cell is a node, a port, or one layer's stretch of a lane.
type cell struct {
	node  *graph.Node
	port  *graph.Port
	links []link // from the layer before
	layer int
	y     int // of its middle
}

type link struct {
	from  *cell
	value *graph.Value
}

func (c *cell) isLane() bool { return c.node == nil && c.port == nil }

// reach is the distance from the cell's middle to its top.
func (c *cell) reach() int {
	if c.isLane() {
		return 0
	}
	return boxHeight / 2
}

// layered returns the cells of each layer from top to bottom, or nil if there are too many.
func layered(g *graph.Graph) [][]*cell {
	var layers [][]*cell
	count := 0
	add := func(c *cell) *cell {
		for len(layers) <= c.layer {
			layers = append(layers, nil)
		}
		layers[c.layer] = append(layers[c.layer], c)
		count++
		return c
	}
	// A value's trail is its producer's cell, then its lane so far.
	trails := map[*graph.Value][]*cell{}
	connect := func(c *cell, v *graph.Value) {
		first := trails[v][0].layer
		for next := first + len(trails[v]); next < c.layer && count <= mostCells; next++ {
			trails[v] = append(trails[v], add(&cell{layer: next, links: []link{{trails[v][next-first-1], v}}}))
		}
		if count <= mostCells {
			c.links = append(c.links, link{trails[v][c.layer-first-1], v})
		}
	}

	depths := depthsOf(g)
	for i, port := range g.Inputs {
		trails[port.Value] = []*cell{add(&cell{port: &g.Inputs[i], layer: depths[port.Value]})}
	}
	for _, n := range g.Nodes {
		c := &cell{node: n, layer: layerAfter(n.Inputs, depths)}
		for _, v := range n.Outputs {
			c.layer, trails[v] = depths[v], []*cell{c}
		}
		add(c)
		for _, v := range n.Inputs {
			connect(c, v)
		}
	}
	for i, port := range g.Outputs {
		connect(add(&cell{port: &g.Outputs[i], layer: depths[port.Value] + 1}), port.Value)
	}
	if count > mostCells {
		return nil
	}
	for _, layer := range layers {
		stack(layer)
	}
	return layers
}

// depthsOf returns the layer in which each value is made. Constants and inputs wait for their
// first reader, or each would trail a lane from the start.
func depthsOf(g *graph.Graph) map[*graph.Value]int {
	depths, firstRead := map[*graph.Value]int{}, map[*graph.Value]int{}
	for _, n := range g.Nodes {
		layer := layerAfter(n.Inputs, depths)
		for _, v := range n.Inputs {
			firstRead[v] = min(layer, cmp.Or(firstRead[v], layer))
		}
		for _, v := range n.Outputs {
			depths[v] = layer
		}
	}
	for v, layer := range firstRead {
		if v.Producer == nil || len(v.Producer.Inputs) == 0 && len(v.Producer.Outputs) == 1 {
			depths[v] = layer - 1
		}
	}
	return depths
}

func layerAfter(values []*graph.Value, depths map[*graph.Value]int) (layer int) {
	for _, v := range values {
		layer = max(layer, depths[v]+1)
	}
	return layer
}

// stack orders a layer and gives each cell its height.
func stack(layer []*cell) {
	const belowAll = 1 << 30
	level := func(c *cell) int {
		y := belowAll
		for _, l := range c.links {
			y = min(y, l.from.y)
		}
		return y
	}
	slices.SortStableFunc(layer, func(a, b *cell) int {
		return cmp.Or(cmp.Compare(level(a), level(b)), cmp.Compare(b.reach(), a.reach()))
	})
	free := 0
	for _, c := range layer {
		// A box rises into any room above it. A lane stays level over a small gap, to read as one line.
		c.y = free + c.reach()
		if c.isLane() && level(c) <= free+boxHeight+cellGap {
			c.y = max(c.y, level(c))
		}
		free = c.y + c.reach() + cellGap
	}
}
