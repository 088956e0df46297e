package npy

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func wantTensor(t *testing.T, got, want *graph.Tensor) {
	t.Helper()
	want = want.To(formats.NCHW)
	if !got.Equal(want.Type) || !bytes.Equal(got.Data, want.Data) {
		t.Errorf("got %v, want %v, or other elements", got.Type, want.Type)
	}
}

func readMember(file []byte, name string) (*graph.Tensor, error) {
	archive, err := OpenArchive(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	array, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	return array.Read()
}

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
	npyFile("<f4", "False", "", "\x00\x00\xc0\x3f"):                    graph.TensorOf([]float32{1.5}),
	npyFile(">f8", "False", "1L,", "\x3f\xf8\x00\x00\x00\x00\x00\x00"): graph.TensorOf([]float64{1.5}, 1),
	npyFile("|u1", "True", "2, 3", "\x00\x03\x01\x04\x02\x05"):         graph.TensorOf([]uint8{0, 1, 2, 3, 4, 5}, 2, 3),
	npyFile(">i2", "False", "1,", "\xff\xfe"):                          graph.TensorOf([]int16{-2}, 1),
	npyFile("|b1", "False", "2,", "\x00\x07"):                          graph.TensorOf([]bool{false, true}, 2),
	npyFile("<i8", "False", "0, 3", ""):                                graph.TensorOf([]int64{}, 0, 3),
}

func TestRead(t *testing.T) {
	for file, want := range npyCases {
		wantTensor(t, must(Read(strings.NewReader(file))), want)
		wantTensor(t, must(readMember(npzFile("in/put:0.npy", file, zip.Deflate), "in/put:0")), want)
	}
}

func TestBadArrays(t *testing.T) {
	good := npyFile("|u1", "False", "4,", "abcd")
	for want, file := range map[string]string{
		"takes 4 bytes, but the file has 3":    good[:len(good)-1],
		"takes 4 bytes, but the file has more": good + good,
		"over the memory limit":                npyFile("<f4", "False", "65536, 65536", ""),
		"cut short":                            good[:20],
		`element type "|O" is not supported`:   npyFile("|O", "False", "1,", ""),
		"negative extent":                      npyFile("<f4", "False", "-1,", ""),
		"this is an npz archive":               string(npzFile("a.npy", good, zip.Store)),
		"not an npy file":                      "1,2,3\n4,5,6\n",
	} {
		_, err := Read(strings.NewReader(file))
		wantError(t, err, want)
	}
	archive := npzFile("a.npy", good, zip.Store)
	for want, file := range map[string][]byte{
		"checksum error":             bytes.Replace(archive, []byte("abcd"), []byte("abce"), 1),
		"cut short or damaged":       archive[:50],
		"this is a single npy array": []byte(good),
		`unknown array "a"`:          npzFile("b.npy", good, zip.Store),
	} {
		_, err := readMember(file, "a")
		wantError(t, err, want)
	}
	wantError(t, WriteArchive(io.Discard, map[string]*graph.Tensor{"x": nil}), `array "x": the tensor is nil`)
}

func TestAHeaderAloneTakesNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	array := must(Open(strings.NewReader(npyFile("<f4", "False", "8192, 16384", "abc"))))
	_, err := array.Read()
	runtime.ReadMemStats(&after)
	wantError(t, err, "takes 536870912 bytes, but the file has 3")
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 2<<20 || !array.Equal(graph.Float32(8192, 16384)) {
		t.Errorf("it took %d bytes for %v", taken, array.Type)
	}
}

func TestArchivesAreLogical(t *testing.T) {
	large := graph.NewTensor(graph.Float32(2, 3, 300, 301))
	for i := range large.Shape.Size() {
		graph.Elements[float32](large)[i] = float32(i)
	}
	want := map[string]*graph.Tensor{"/head/out:0": large.To(formats.NCHW8), "n": graph.TensorOf([]int64{-1})}
	var file bytes.Buffer
	must(0, WriteArchive(&file, want))
	names := must(OpenArchive(bytes.NewReader(file.Bytes()), int64(file.Len()))).Names()
	if !slices.Equal(names, []string{"/head/out:0", "n"}) {
		t.Errorf("it lists %q", names)
	}
	for name := range want {
		wantTensor(t, must(readMember(file.Bytes(), name)), want[name])
	}
}

func FuzzArrays(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	for file := range npyCases {
		f.Add([]byte(file))
		f.Add(npzFile("a.npy", file, zip.Store))
		f.Add(npzFile("a.npy", file, zip.Deflate))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		array, err := Read(bytes.NewReader(data))
		if err != nil {
			array, err = readMember(data, "a")
		}
		if err == nil && array.Validate() != nil {
			t.Error(array.Validate())
		}
	})
}
