package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"
)

// parseJSON returns valid JSON as YAML nodes. The YAML library would refuse some: tabs in
// indents, escaped slashes, surrogate pairs and unescaped control characters.
func parseJSON(text []byte) (*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	document, line, counted := &yaml.Node{}, 1, int64(0)
	for open := []*yaml.Node{document}; len(open) > 1 || document.Content == nil; {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		parent, n := open[len(open)-1], &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: line}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			n.Kind, n.Tag, open = yaml.MappingNode, "!!map", append(open, n)
		case json.Delim('['):
			n.Kind, n.Tag, open = yaml.SequenceNode, "!!seq", append(open, n)
		case nil:
			n.Tag, n.Value = "!!null", "null"
		default:
			n.Value = fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, n)
	}
	return document.Content[0], nil
}

// jsonError says where and why text is not JSON.
func jsonError(text []byte) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(fault.Offset-1, 0)], []byte("\n")), err)
	}
	return err
}
