package kernelname

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
)

func TestNamesSurviveParsing(t *testing.T) {
	for _, text := range []string{"map/f32/go", "depthwise/f32/avx2/c1w12l", "direct/i8/neondot/w8p408", "depthwise/u8/cuda/c4w2-dot"} {
		if n, ok := Parse(text, "cwpL"); !ok || n.String() != text {
			t.Errorf("%s is read as %v, %v", text, n, ok)
		}
	}
	n, _ := Parse("depthwise/f32/avx2/w12l", "cwpL")
	if got := []int{n.Knob('c', 7), n.Knob('w', 7), n.Knob('l', 7)}; !slices.Equal(got, []int{7, 12, Flag}) {
		t.Errorf("the knobs are %v", got)
	}
}

func TestMalformedNames(t *testing.T) {
	for _, text := range []string{
		"", "view", "map/f32", "map/f32/go/c1/c1", "map/f32/go/w1c1", "map/f32/go/c1c1", "map/f32/go/x1", "map/f32/go/c",
		"map/f32/go/l1", "map/f32/go/c1234567890", "map/f32/go-dot", "Map/f32/go",
	} {
		if n, ok := Parse(text, "cwpL"); ok {
			t.Errorf("%q is read as %v", text, n)
		}
	}
}

func TestTypeName(t *testing.T) {
	for d, want := range map[formats.DType]string{formats.Float32: "f32", formats.Float16: "f16", formats.Uint8: "u8", formats.Int8: "i8", formats.Int64: "i64", formats.Bool: "bool"} {
		if got := TypeName(d); got != want {
			t.Errorf("%v is called %s, want %s", d, got, want)
		}
	}
}
