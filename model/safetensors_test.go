package model

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/layoutopt/layoutopt/model/internal/safetensors"
)

func safetensorsOf(all tensors) []byte {
	var data bytes.Buffer
	return must(&data, safetensors.Write(&data, all)).Bytes()
}

func safetensorsFile(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

func TestSafetensors(t *testing.T) {
	const entry = `{"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}`
	got := must(safetensors.Parse(safetensorsFile(`{"__metadata__": {"format": "pt"}, "a": `+entry+`}`, "\xc0\x3f")))
	wantTensor(t, got["a"], vector(1.5))
	for want, file := range map[string][]byte{
		"cut short":       safetensorsFile(`{"a": `+entry+`}`, "x"),
		"listed twice":    safetensorsFile(`{"a": `+entry+`, "a": `+entry+`}`, "xx"),
		"overlap":         safetensorsFile(`{"a": `+entry+`, "b": `+entry+`}`, "xx"),
		"takes 8 bytes":   safetensorsFile(`{"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 2]}}`, "xx"),
		`"F8_E5M2"`:       safetensorsFile(`{"a": {"dtype": "F8_E5M2"}}`, ""),
		"header claims":   safetensorsFile(`{"a": `+entry+`}`, "")[:20],
		"not a safetenso": []byte("PK\x03\x04 a PyTorch checkpoint"),
	} {
		_, err := safetensors.Parse(file)
		wantError(t, err, want)
	}
}
