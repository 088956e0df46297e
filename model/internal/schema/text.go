package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unitext"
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
	text := toUTF8(data)
	refuseHuge(text)
	text = jsonAsYAML(text)
	var root *item
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			bail.Errorf("the file holds no model")
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			bail.If(syntaxError(err, text))
		}
		if it := (anchors{}).convert(document.Content[0]); it.kind != null {
			if root != nil {
				it.fail("a second document starts here, and a file holds one model")
			}
			root = it
		}
	}
}

var (
	libraryError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// The library counts lines from 0 in these errors, and from 1 in the others.
	parserError = regexp.MustCompile(`^did not find expected (key|node content|'[,-]'|<)`)
)

// syntaxError mends the line in an error of the YAML library, and points out what cannot be seen there.
func syntaxError(err error, text []byte) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]
	if strings.HasPrefix(cause, "unknown anchor") {
		return errors.New(cause)
	}
	if line == 0 || parserError.MatchString(cause) {
		line++
	}
	number := 0
	for content := range bytes.Lines(text) {
		switch number++; {
		case number < line-1 || number > line+1:
		case bytes.HasPrefix(bytes.TrimLeft(content, " "), []byte("\t")):
			return fmt.Errorf("line %d: %s: indent with spaces, not tabs", number, cause)
		case bytes.ContainsRune(content, '\u00a0'):
			return fmt.Errorf("line %d: %s: it has a no-break space, where YAML wants a plain one", number, cause)
		}
	}
	return fmt.Errorf("line %d: %s", line, cause)
}

// toUTF8 refuses a file that is not text.
func toUTF8(data []byte) []byte {
	data = unitext.ToUTF8(data)
	if bytes.IndexByte(data, 0) >= 0 {
		bail.Errorf("this is neither an ONNX nor a YAML model")
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			bail.Errorf("line %d: this is not UTF-8 or UTF-16 text: save it as UTF-8", number)
		}
	}
	return data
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
