package schema

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/yamltext"
)

// MaxBytes is the largest model file.
const MaxBytes = 64 << 20

// ErrTooLarge is the error for a file of more than MaxBytes.
var ErrTooLarge = fmt.Errorf("a YAML model is limited to %d MiB", MaxBytes>>20)

// parseText returns the one document in a YAML or JSON file.
func parseText(data []byte) *item {
	text, err := yamltext.Text(data)
	if errors.Is(err, yamltext.ErrBinary) {
		bail.Errorf("this is neither an ONNX nor a YAML model: %w", err)
	}
	bail.If(err)
	bail.If(checkSize(text))
	root := bail.Must(yamltext.Parse(text))
	if root == nil {
		bail.Errorf("the file holds no model")
	}
	return converter{}.convert(root, false)
}

// A parsed value takes some 250 bytes, so a file may hold only as many as its nodes can account for.
const (
	spareValues   = 1 << 20
	valuesPerNode = 128
)

// checkSize applies the limits by a glance at the text, as parsing too much would take gigabytes.
func checkSize(text []byte) error {
	if len(text) > MaxBytes {
		return ErrTooLarge
	}
	nodes := countKey(text, "op")
	if nodes > graph.MaxNodes {
		return fmt.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)
	}
	values, indices := countValues(text)
	limit := min(spareValues+valuesPerNode*nodes+indices, maxItems)
	if values > limit {
		return fmt.Errorf("the text is over the limit of %d values: large tensors belong in the weights file", limit)
	}
	return nil
}

// countValues counts the marks that set values off, outside quotes. Indices counts those among them
// that a Gather lists, which have no place in the weights file.
func countValues(text []byte) (values, indices int) {
	inIndices := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			if i == 0 || strings.IndexByte(" \t\n[{,:", text[i-1]) >= 0 { // within a word it is no quote
				i += quotedLength(text[i+1:])
			}
		case '[':
			inIndices = bytes.HasSuffix(text[:i], []byte("indices: "))
			values++
		case ']':
			inIndices = false
		case ',':
			values++
			if inIndices {
				indices++
			}
		case ':':
			values++
		case '-', '?':
			if i+1 < len(text) && text[i+1] <= ' ' {
				values++
			}
		}
	}
	return values, indices
}

// quotedLength returns the length of a string up to and with its closing quote, or 0 if its line has none.
func quotedLength(text []byte) int {
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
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
		text = after
		if starts && bytes.HasPrefix(bytes.TrimLeft(after, "\"' "), []byte(":")) {
			count++
		}
	}
}
