// Package yamltext parses the YAML and JSON files that people write: models and contexts.
package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/internal/base/unitext"
)

// ErrBinary is the error for a file with zero bytes in it.
var ErrBinary = errors.New("it holds zero bytes: if it is text, save it as UTF-8, or as UTF-16 with a byte-order mark")

// Text returns the contents of a file as UTF-8.
func Text(data []byte) ([]byte, error) {
	text := unitext.ToUTF8(data)
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, ErrBinary
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d: this is not UTF-8 or UTF-16 text: save it as UTF-8", number)
		}
	}
	return text, nil
}

// Parse returns the root of the one document in text, or nil if there is none.
func Parse(text []byte) (*yaml.Node, error) {
	if json.Valid(text) {
		return parseJSON(text)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && bytes.HasPrefix(bytes.Join(bytes.Fields(text[:min(len(text), 256)]), nil), []byte(`{"`)):
			return nil, jsonError(text)
		case err != nil:
			return nil, syntaxError(err, text)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, AtLine(document.Content[0], errors.New("a second document starts here, and a file holds one"))
		default:
			root = document.Content[0]
		}
	}
}

// AtLine puts an error, if there is one, at n's line.
func AtLine(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", n.Line, err)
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
		number++
		switch {
		case number <= line && bytes.HasPrefix(bytes.TrimSpace(content), []byte("//")): // it is read as text that goes on
			return fmt.Errorf("line %d: %s: a comment starts with #, and JSON has none", number, cause)
		case number < line-1 || number > line+1:
		case bytes.HasPrefix(bytes.TrimLeft(content, " "), []byte("\t")):
			return fmt.Errorf("line %d: %s: indent with spaces, not tabs", number, cause)
		case bytes.HasPrefix(content, []byte("```")):
			return fmt.Errorf("line %d: %s: remove the Markdown fence", number, cause)
		case bytes.ContainsRune(content, '\u00a0'):
			return fmt.Errorf("line %d: %s: %s", number, cause, noBreakSpace)
		}
	}
	return fmt.Errorf("line %d: %s", min(line, number), cause)
}

const noBreakSpace = "it has a no-break space, where YAML wants a plain one"

// Hint adds to an error about n that n holds a no-break space, if it does. In an indent or after
// a colon, one changes what the text means without breaking its syntax.
func Hint(n *yaml.Node, err error) error {
	if err == nil || !strings.ContainsRune(n.Value, '\u00a0') {
		return err
	}
	return fmt.Errorf("%w: %s", err, noBreakSpace)
}
