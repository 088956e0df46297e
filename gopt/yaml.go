package gopt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// eachEntry visits a mapping's own entries, and then those that it merges and does not overrule.
// Keys are compared, and passed on, as canonical spells them.
func eachEntry(n *yaml.Node, canonical func(string) string, visit func(key, value *yaml.Node) error) error {
	owners, done := map[string]*yaml.Node{}, map[*yaml.Node]bool{}
	for pending := []*yaml.Node{n}; len(pending) > 0; {
		mapping := resolved(pending[0])
		if pending = pending[1:]; done[mapping] { // so aliases can neither loop nor multiply
			continue
		}
		if done[mapping] = true; mapping.Kind != yaml.MappingNode {
			return atLine(mapping, errors.New("want keys and values"))
		}
		for entry := range slices.Chunk(mapping.Content, 2) {
			key := *resolved(entry[0])
			switch key.Value = canonical(key.Value); {
			case key.ShortTag() == "!!merge":
				pending = slices.Concat(elements(entry[1]), pending)
			case owners[key.Value] == mapping:
				return atLine(&key, fmt.Errorf("%q is given twice", key.Value))
			case owners[key.Value] == nil:
				owners[key.Value] = mapping
				if err := visit(&key, entry[1]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// elements returns those of a list. Anything else is a list of one.
func elements(n *yaml.Node) []*yaml.Node {
	if n = resolved(n); n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// eachWord takes a list of words, or one word.
func eachWord(n *yaml.Node, visit func(string) error) error {
	for _, item := range elements(n) {
		if err := readWord(item, visit); err != nil {
			return err
		}
	}
	return nil
}

func readWord(n *yaml.Node, visit func(string) error) error {
	if n = resolved(n); n.Kind != yaml.ScalarNode || n.Value == "" {
		return atLine(n, errors.New("want a name"))
	}
	return atLine(n, visit(n.Value))
}

func resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func atLine(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", n.Line, err)
}
