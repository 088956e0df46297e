package gopt

// A node that the user names may since have been renamed by the importer, simplified away, or grouped with others.

import (
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// aliasIn returns what a name stands for in the graph that was given to the pass.
func aliasIn(given *graph.Graph, name string) graph.Alias {
	alias, ok := given.Aliases[name]
	if !ok || hasNode(given, name) {
		return graph.Alias{Node: name}
	}
	return alias
}

func hasNode(g *graph.Graph, name string) bool {
	return slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Name == name })
}

// find returns the key of units that does the work of the node of that name. An error may suggest one of the other names.
func (s *space) find(name string, units map[string]int, others ...string) (graph.Alias, error) {
	if _, ok := units[name]; ok {
		return graph.Alias{Node: name}, nil
	}
	alias := aliasIn(s.given, name)
	if _, ok := units[alias.Node]; ok {
		return alias, nil
	}
	host := s.hostOf(alias.Node)
	_, inFile := s.given.Aliases[name]
	switch {
	case host != "":
		return graph.Alias{Node: host, Fate: max(alias.Fate, graph.Merged)}, nil
	case inFile || hasNode(s.given, name):
		return alias, fmt.Errorf("node %q is simplified away: no output needs its work", name)
	}
	known := slices.Concat(others, slices.Collect(maps.Keys(units)), slices.Collect(maps.Keys(s.given.Aliases)))
	slices.Sort(known)
	return alias, suggest.Unknown("node", name, slices.Compact(known))
}

// unitsByPart returns the unit of each node, and of each part of one.
func (s *space) unitsByPart() map[string]int {
	units := make(map[string]int, len(s.units))
	for i, u := range s.units {
		if u.node != nil {
			units[u.name] = i
		}
		if u.group == nil {
			continue
		}
		for _, v := range u.group.Variants {
			units[v.Name] = i
			for _, part := range v.Others {
				units[part] = i
			}
		}
	}
	return units
}

// hostOf returns the name of the node that has taken on the work of one of the model's, or "".
func (s *space) hostOf(name string) string {
	for _, u := range s.units {
		for _, c := range u.choices {
			if c.variant != nil && len(c.variant.Others) == 0 && slices.Contains(c.variant.Origins, name) {
				return c.variant.Name
			}
		}
		if u.node != nil && slices.Contains(u.node.Origins, name) {
			return u.name
		}
	}
	return ""
}
