// Package unitext reads text in the encodings that editors and shells save it in.
package unitext

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// ToUTF8 decodes UTF-16, which starts with a mark or with ASCII, and drops any mark.
// It does not check that the result is valid.
func ToUTF8(data []byte) []byte {
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case data[0] == 0xff && data[1] == 0xfe || data[0] != 0 && data[1] == 0:
		data = fromUTF16(data, binary.LittleEndian)
	case data[0] == 0xfe && data[1] == 0xff || data[0] == 0 && data[1] != 0:
		data = fromUTF16(data, binary.BigEndian)
	}
	return bytes.TrimLeft(data, "\ufeff")
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}
