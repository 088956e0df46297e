package model

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// floatModel takes a float32 x of that shape to y.
func floatModel(shape []int, initializers tensors, nodes ...[]byte) message {
	return onnxGraph(graph.Float32(shape...), formats.Float32, initializers, nodes...)
}

func TestOpenDimensions(t *testing.T) {
	body := floatModel(dims{-1, 3, -1, -1}, tensors{"c": vector(1)}, node("y = Add x c")).bytes(11, valueInfo("c", formats.Float32, 1))
	m := must(Parse(onnxFile(13, body)))
	if diff := cmp.Diff([]Input{{Name: "x", DType: formats.Float32, Shape: formats.Shape{-1, 3, -1, -1}, Dimensions: []string{"open", "", "open", "open"}}}, m.Inputs()); diff != "" {
		t.Errorf("an initializer is no input (-want +got):\n%s", diff)
	}
	with := func(name string, shape ...int) (*graph.Graph, error) {
		return m.Graph(Options{Shapes: map[string]formats.Shape{name: shape}})
	}
	if got := must(with("x", 2, 3, 5, 7)).Outputs[0].Value.Shape; got.String() != "2x3x5x7" {
		t.Errorf("the output is %v", got)
	}
	_, err := m.Graph(Options{})
	wantError(t, err, `input "x" is ?x3x?x?`, `WithShape("x", 1, 3, 224, 224)`)
	_, err = with("x", 1, 8, 8, 3)
	wantError(t, err, "axis order is wrong")
	_, err = with("z", 1, 3, 8, 8)
	wantError(t, err, `unknown input or dimension "z"`)

	g := must(build(onnxFile(13, floatModel(dims{-1, 4}, nil, node("y = Relu x"))), Options{}))
	if got := g.Inputs[0].Value.Shape; got.String() != "1x4" {
		t.Errorf("an open batch gave %v, want 1x4", got)
	}
}

func TestTypedFields(t *testing.T) {
	for name, c := range map[string]struct {
		tensor message
		want   *graph.Tensor
	}{
		"float_data":        {emptyTensor("y", 1, 2).float(4, 1.5).float(4, -2), vector(1.5, -2)},
		"packed int32_data": {emptyTensor("y", 2, 2).bytes(5, []byte{7, 0xff, 1}), graph.TensorOf([]uint8{7, 255}, 2)},
		"negative int8":     {emptyTensor("y", 3).int(5, -3), scalar[int8](-3)},
		"float16 bits":      {emptyTensor("y", 10).int(5, 0x3e00), scalar[float32](1.5)},
		"int64_data":        {emptyTensor("y", 7, 1).int(7, -5), int64s(-5)},
		"double_data":       {emptyTensor("y", 11).bytes(10, []byte{0, 0, 0, 0, 0, 0, 0xf8, 0x3f}), scalar(1.5)},
	} {
		t.Run(name, func(t *testing.T) {
			g := must(build(onnxFile(13, floatModel(dims{1}, nil).bytes(5, c.tensor)), Options{}))
			wantTensor(t, g.Nodes[0].Op.(opr.Constant).Value, c.want)
		})
	}
}

func TestWeightsAreSharedWhateverTheirAlignment(t *testing.T) {
	for length := 1; length <= 4; length++ {
		name := strings.Repeat("w", length)
		file := onnxFile(13, floatModel(dims{1, 8, 1, 1}, tensors{name: ramp(8, 8, 1, 1), "z": ramp(8)}, node("y = Conv x "+name+" z")))
		before := slices.Clone(file)
		m := must(Parse(file))
		var filters [2]opr.Filter
		var wg sync.WaitGroup
		for i := range filters {
			wg.Go(func() { filters[i] = must(m.Graph(Options{})).Nodes[0].Op.(opr.ConvBias).Filter })
		}
		wg.Wait()
		wantTensor(t, filters[0].Weight, ramp(8, 8, 1, 1))
		wantTensor(t, filters[0].Bias, ramp(8))
		if &filters[0].Weight.Data[0] != &filters[1].Weight.Data[0] || !slices.Equal(file, before) {
			t.Errorf("with a name of %d bytes, weights were copied or the caller's data was changed", length)
		}
	}
}

func externalModel(location, offset string) []byte {
	entry := func(key, value string) []byte { return message{}.string(1, key).string(2, value) }
	weight := emptyTensor("y", 2, 2).int(14, 1).bytes(13, entry("location", location), entry("offset", offset), entry("length", "2"))
	return onnxFile(13, floatModel(dims{1}, nil).bytes(5, weight))
}

func TestExternalData(t *testing.T) {
	root := t.TempDir()
	data, secret := writeFile(t, root, "in/m.onnx.data", "\x00\x07\x09"), writeFile(t, root, "secret", "abc")
	path := writeFile(t, root, "in/m.onnx", externalModel("./m.onnx.data", "1"))
	embedded := fstest.MapFS{"in/m.onnx": {Data: externalModel("m.onnx.data", "1")}, "in/m.onnx.data": {Data: []byte{0, 7, 9}}}
	for _, m := range []*Model{must(Open(path)), must(OpenFS(embedded, "in/m.onnx"))} {
		wantTensor(t, must(m.Graph(Options{})).Nodes[0].Op.(opr.Constant).Value, graph.TensorOf([]uint8{7, 9}, 2))
	}
	if got := must(Open(path)).Files(); !slices.Equal(got, []string{path, data}) {
		t.Errorf("got files %q", got)
	}

	outside := []string{"../secret", `..\secret`, secret}
	if os.Symlink(secret, filepath.Join(root, "in", "link")) == nil {
		outside = append(outside, "link")
	}
	for _, location := range outside {
		_, err := load(writeFile(t, root, "in/m.onnx", externalModel(location, "0")))
		wantError(t, err, "m.onnx", "outside the model's folder")
	}
	_, err := load(writeFile(t, root, "in/m.onnx", externalModel("m.onnx.data", "2")))
	wantError(t, err, `"m.onnx.data" is cut short`)
	_, err = Parse(externalModel("m.onnx.data", "0"))
	wantError(t, err, "no folder")
}

func TestBadONNX(t *testing.T) {
	image := dims{1, 2, 4, 4}
	good := onnxFile(13, floatModel(image, nil, node("y = Relu x")))
	twoToThe32 := []byte{0x80, 0x80, 0x80, 0x80, 0x10}
	hugeInput := message{}.string(1, "z").bytes(2, message{}.bytes(1, message{}.bytes(2, message{}.bytes(1, append([]byte{8}, twoToThe32...)))))
	for want, file := range map[string][]byte{
		"cut short or damaged":                   good[:20],
		"names no opset":                         good[:len(good)-4],
		"opset 5 is too old":                     onnxFile(5, floatModel(image, nil, node("y = Relu x"))),
		"depends on its own output":              onnxFile(13, floatModel(image, nil, lines("y = Relu a", "a = Relu y")...)),
		`"y" is defined twice`:                   onnxFile(13, floatModel(image, nil, lines("y = Relu x", "y = Abs x")...)),
		`nothing defines tensor "z"`:             onnxFile(13, floatModel(image, nil, node("y = Relu z"))),
		`node "y" (Conv): a weight of 1x3x1`:     onnxFile(13, floatModel(image, tensors{"w": ramp(1, 3, 1, 1)}, node("y = Conv x w"))),
		"cannot reshape 1x2x4x4":                 onnxFile(13, floatModel(image, tensors{"s": int64s(-1, 5)}, node("y = Reshape x s"))),
		"takes 8 bytes, but there are 4":         onnxFile(13, floatModel(image, nil).bytes(5, emptyTensor("y", 1, 2).float(4, 1))),
		"9 axes, over the limit of 8":            onnxFile(13, floatModel(slices.Repeat(dims{1}, 9), nil, node("y = Relu x"))),
		"limit of 200000 nodes":                  onnxFile(13, message{}.bytes(1, make([][]byte, graph.MaxNodes+1)...)),
		`tensor "y" has an extent of 4294967296`: onnxFile(13, floatModel(image, nil).bytes(5, emptyTensor("y", 1).bytes(1, twoToThe32))),
		`input "z" has an extent of 4294967296`:  onnxFile(13, floatModel(image, nil, node("y = Relu x")).bytes(11, hugeInput)),
		"Git LFS pointer":                        []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
		"web page":                               []byte("\n<!DOCTYPE html>"),
		"file is empty":                          {},
		"neither an ONNX nor a YAML model":       []byte("PK\x03\x04\x00\x00\x08"),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := load(writeFile(t, t.TempDir(), "bad.onnx", file))
			wantError(t, err, "bad.onnx: ", want)
		})
	}
}

// allocated returns how many bytes f allocates.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMemoryLimitComesFirst(t *testing.T) {
	doubling := lines("c0 = ConstantOfShape s", "y = Add x c12")
	for i := range 12 {
		doubling = append(doubling, node(fmt.Sprintf("c%d = Concat c%d c%d", i+1, i, i), axis0))
	}
	for name, file := range map[string][]byte{
		"folded constants": onnxFile(13, floatModel(dims{1}, tensors{"s": int64s(1000)}, doubling...)),
		"Range":            onnxFile(13, floatModel(dims{1}, tensors{"a": scalar[float32](0), "b": scalar[float32](400_000), "d": scalar[float32](1)}, node("y = Range a b d"))),
		"values":           onnxFile(13, floatModel(dims{1}, tensors{"s": int64s(500, 1000)}, node("y = Expand x s"))),
		"random weights":   []byte(oneNode("op: ConvBias, channels: 10000, kernel: 5, pad: 2")),
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			if taken := allocated(func() { _, err = build(file, Options{MaxMemory: 1 << 20}) }); taken > 1<<20 {
				t.Errorf("%d bytes were taken", taken)
			}
			wantError(t, err, "over the memory limit of 1 MiB")
		})
	}
}
