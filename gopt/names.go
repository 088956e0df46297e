package gopt

import (
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/graph"
)

// nameSet holds the names that are taken.
type nameSet map[string]bool

func namesIn(g *graph.Graph) nameSet {
	names := make(nameSet, len(g.Nodes))
	for _, port := range slices.Concat(g.Inputs, g.Outputs) {
		names[port.Name], names[port.Value.Name] = true, true
	}
	for _, n := range g.Nodes {
		names[n.Name] = true
		for _, v := range n.Outputs {
			names[v.Name] = true
		}
	}
	return names
}

// fresh takes the wanted name, with a number after it if need be.
func (names nameSet) fresh(wanted string) string {
	name := wanted
	for i := 2; names[name]; i++ {
		name = wanted + "." + strconv.Itoa(i)
	}
	names[name] = true
	return name
}
