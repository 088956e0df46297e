package gopt

import (
	"errors"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/internal/base/yamltext"
)

// eachEntry visits the entries of a mapping. Keys are passed on as canonical spells them.
func eachEntry(n *yaml.Node, canonical func(string) string, visit func(key, value *yaml.Node) error) error {
	entries, _, err := yamltext.Entries(n, canonical)
	for _, entry := range entries {
		key := *entry.Key
		key.Value = entry.Name
		if err := visit(&key, entry.Value); err != nil {
			return yamltext.Hint(&key, err)
		}
	}
	return err
}

// eachWord takes a list of words, or one word.
func eachWord(n *yaml.Node, visit func(string) error) error {
	for _, item := range yamltext.Elements(n) {
		if err := readWord(item, visit); err != nil {
			return err
		}
	}
	return nil
}

func readWord(n *yaml.Node, visit func(string) error) error {
	n = yamltext.Resolved(n)
	if n.Kind != yaml.ScalarNode || n.Value == "" {
		return yamltext.AtLine(n, errors.New("want a name"))
	}
	return yamltext.AtLine(n, yamltext.Hint(n, visit(n.Value)))
}
