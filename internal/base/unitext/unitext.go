// Package unitext reads text in the encodings that editors and shells save it in.
package unitext

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ToUTF8 decodes text that starts with a byte-order mark, and drops the mark.
// Other text is returned as it is, valid or not.
func ToUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither decoder fails
	return text
}
