package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
)

// jsonAsYAML respells what JSON allows and the YAML library does not. Lines keep their numbers.
func jsonAsYAML(text []byte) []byte {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return text
	}
	return withYAMLEscapes(withoutIndents(text))
}

// withoutIndents drops them, as they may be tabs. Between braces they mean nothing.
func withoutIndents(text []byte) []byte {
	flush := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		flush = append(flush, bytes.TrimLeft(line, " \t")...)
	}
	return flush
}

// jsonEscape finds a surrogate pair, any other escape, or a character that only YAML must escape.
var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.|[\x7f-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)

func withYAMLEscapes(text []byte) []byte {
	if !bytes.ContainsFunc(text, func(r rune) bool { return r == '\\' || r > '~' }) {
		return text
	}
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var s string
		if json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &s) != nil {
			return escape
		}
		quoted := strconv.QuoteToASCII(s)
		return []byte(quoted[1 : len(quoted)-1])
	})
}
