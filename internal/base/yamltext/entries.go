package yamltext

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// Entry is a key of a mapping, with its value.
type Entry struct {
	// Name is the key as it is compared.
	Name       string
	Key, Value *yaml.Node
	// Merged says that it comes from another mapping, by a merge key.
	Merged bool
}

// Entries returns a mapping's own entries, and then those that it merges and does not overrule.
// An earlier merge overrules a later one. Keys are compared as canonical spells them.
// Examined counts the mappings and keys that were read, for a caller that bounds its work.
func Entries(n *yaml.Node, canonical func(string) string) (entries []Entry, examined int, err error) {
	n = Resolved(n)
	entries = make([]Entry, 0, len(n.Content)/2)
	owners, done := make(map[string]*yaml.Node, len(n.Content)/2), map[*yaml.Node]bool{}
	for pending := []*yaml.Node{n}; len(pending) > 0; examined++ {
		mapping := Resolved(pending[len(pending)-1])
		pending = pending[:len(pending)-1]
		if done[mapping] { // so aliases can neither loop nor multiply
			continue
		}
		done[mapping] = true
		if mapping.Kind != yaml.MappingNode {
			return nil, 0, AtLine(mapping, Hint(mapping, errors.New("want keys and values")))
		}
		var merged []*yaml.Node
		for pair := range slices.Chunk(mapping.Content, 2) {
			key := Resolved(pair[0])
			name := canonical(key.Value)
			switch {
			case key.Kind != yaml.ScalarNode:
				return nil, 0, AtLine(key, errors.New("a key is a list or a mapping, want a name"))
			case key.Value == "<<" && key.ShortTag() == "!!merge":
				merged = append(merged, Elements(pair[1])...)
			case owners[name] == mapping:
				return nil, 0, AtLine(pair[0], fmt.Errorf("key %q is given twice", name))
			case owners[name] == nil:
				owners[name], entries = mapping, append(entries, Entry{name, key, pair[1], mapping != n})
			}
		}
		slices.Reverse(merged)
		pending, examined = append(pending, merged...), examined+len(mapping.Content)/2
	}
	return entries, examined, nil
}

// Elements returns those of a list. Anything else is a list of one.
func Elements(n *yaml.Node) []*yaml.Node {
	n = Resolved(n)
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// Resolved returns what n stands for if it is an alias, and otherwise n.
func Resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }
