package schema

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/yamltext"
	"github.com/layoutopt/layoutopt/model/internal/bail"
)

// MaxBytes is the largest model file.
const MaxBytes = 64 << 20

// ErrTooLarge is the error for a file of more than MaxBytes.
var ErrTooLarge = fmt.Errorf("a YAML model is limited to %d MiB", MaxBytes>>20)

// parseText returns the one document in a YAML or JSON file.
func parseText(data []byte) *item {
	if len(data) > MaxBytes {
		bail.If(ErrTooLarge)
	}
	text, err := yamltext.Text(data)
	if errors.Is(err, yamltext.ErrBinary) {
		bail.Errorf("this is neither an ONNX nor a YAML model: %w", err)
	}
	bail.If(err)
	refuseHuge(text)
	root := bail.Must(yamltext.Parse(text))
	if root == nil {
		bail.Errorf("the file holds no model")
	}
	return converter{}.convert(root, false)
}

// refuseHuge applies limits by a glance at the text, as parsing so much would take many seconds.
func refuseHuge(text []byte) {
	if countKey(text, "op") > graph.MaxNodes {
		bail.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)
	}
	separators := 0
	for _, mark := range []string{",", ":", "[", "- ", "-\n"} {
		separators += bytes.Count(text, []byte(mark))
	}
	if separators > maxItems {
		bail.Errorf("the file is over the limit of %d values", maxItems)
	}
}

// countKey counts what looks like that key, quoted or not, without parsing.
func countKey(text []byte, key string) int {
	count := 0
	for {
		before, after, found := bytes.Cut(text, []byte(key))
		if !found {
			return count
		}
		starts := len(before) > 0 && bytes.ContainsAny(before[len(before)-1:], " \t\n{,\"'")
		if text = after; starts && bytes.HasPrefix(bytes.TrimLeft(after, "\"' "), []byte(":")) {
			count++
		}
	}
}
