package model

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
)

func npyFile(descr, fortran, shape, data string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", descr, fortran, shape)
	return string(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))) + header + data
}

// npzFile holds one member.
func npzFile(name, member string, method uint16) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(must(archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})).Write([]byte(member)))
	return must(&data, archive.Close()).Bytes()
}

var npyCases = map[string]*graph.Tensor{
	npyFile("<f4", "False", "", "\x00\x00\xc0\x3f"):                    scalar[float32](1.5),
	npyFile(">f8", "False", "1L,", "\x3f\xf8\x00\x00\x00\x00\x00\x00"): vector(1.5),
	npyFile("|u1", "True", "2, 3", "\x00\x03\x01\x04\x02\x05"):         graph.TensorOf([]uint8{0, 1, 2, 3, 4, 5}, 2, 3),
	npyFile(">i2", "False", "1,", "\xff\xfe"):                          graph.TensorOf([]int32{-2}, 1),
	npyFile("|b1", "False", "2,", "\x00\x07"):                          graph.TensorOf([]bool{false, true}, 2),
	npyFile("<i8", "False", "0, 3", ""):                                graph.TensorOf([]int64{}, 0, 3),
}

func TestReadArrays(t *testing.T) {
	folder := t.TempDir()
	for file, want := range npyCases {
		wantTensor(t, must(ReadNPY(writeFile(t, folder, "a.npy", file))), want)
		wantTensor(t, must(ReadNPZ(writeFile(t, folder, "a.npz", npzFile("in/put:0.npy", file, zip.Deflate))))["in/put:0"], want)
	}
}

func TestBadArrays(t *testing.T) {
	folder, good := t.TempDir(), npyFile("|u1", "False", "4,", "abcd")
	for want, file := range map[string]string{
		"takes 4 bytes, but the file has 3":       good[:len(good)-1],
		"takes 1000000 bytes, but the file has 0": npyFile("<f4", "False", "500, 500", ""),
		"cut short":                          good[:20],
		`element type "|O" is not supported`: npyFile("|O", "False", "1,", ""),
		"negative extent":                    npyFile("<f4", "False", "-1,", ""),
		"this is an npz archive":             string(npzFile("a.npy", good, zip.Store)),
		"not an npy file":                    "1,2,3\n4,5,6\n",
	} {
		_, err := ReadNPY(writeFile(t, folder, "a.npy", file))
		wantError(t, err, "a.npy: ", want)
	}
	archive := npzFile("a.npy", good, zip.Store)
	for want, file := range map[string][]byte{
		`array "a": zip: checksum error`: bytes.Replace(archive, []byte("abcd"), []byte("abce"), 1),
		"cut short or damaged":           archive[:50],
		"this is a single npy array":     []byte(good),
	} {
		_, err := ReadNPZ(writeFile(t, folder, "a.npz", file))
		wantError(t, err, "a.npz: ", want)
	}
}

func TestUnwantedArraysAreNotRead(t *testing.T) {
	for _, descr := range []string{"<U3", "|O", "|S2"} {
		path := writeFile(t, t.TempDir(), "a.npz", npzFile("labels.npy", npyFile(descr, "False", "1,", "pickled"), zip.Store))
		arrays, err := ReadNPZFunc(path, func(name string) bool { return name == "x" })
		if labels, listed := arrays["labels"]; err != nil || !listed || labels != nil {
			t.Errorf("%s: got %v and %v, want the array listed but not read", descr, arrays, err)
		}
		_, err = ReadNPZ(path)
		wantError(t, err, `array "labels"`, descr)
	}
}

func TestWriteNPZIsLogical(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.npz")
	want := tensors{"/head/out:0": ramp(2, 3, 2, 2).To(formats.NCHW8), "n": scalar[int64](-1), "half": graph.TensorOf([]uint16{0x3c00}, 1)}
	check(t, WriteNPZ(path, want))
	wantError(t, WriteNPZ(path, tensors{"bad": {Type: graph.Float32(2)}}), "out.npz", `array "bad"`)
	got := must(ReadNPZ(path))
	for name := range want {
		wantTensor(t, got[name], want[name])
	}
}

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
