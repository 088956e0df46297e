package model

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

type Identity struct{}

func (Identity) Infer(in []graph.Type) ([]graph.Type, error) { return in, nil }

type stage struct {
	Table *graph.Tensor
	Gain  float64
}

// custom has a field of each kind that Register takes.
type custom struct {
	Identity
	opr.Window
	RGBOrder  bool
	Label     string
	Taps      []uint8
	Precision formats.DType
	Output    graph.Encoding
	Table     *graph.Tensor
	Stages    []stage
}

func (custom) Kind() string { return "Custom" }

// holding is an operator of one field.
type holding[T any] struct {
	Identity
	Field T
}

func (holding[T]) Kind() string { return "Holding" }

func init() {
	if err := Register(custom{RGBOrder: true, Label: "Default", Taps: []uint8{1}}); err != nil {
		panic(err)
	}
}

func TestRegisteredOperator(t *testing.T) {
	g := must(build(oneNode("op: custom, kernel: 3, precision: int8"), Options{}))
	const want = "op: Custom, inputs: [x], kernel: 3, rgb_order: true, label: Default, taps: [1], precision: int8}"
	if got := yamlOf(g); !strings.Contains(got, want) {
		t.Errorf("got:\n%swant %s", got, want)
	}
	g.Nodes[0].Op = custom{
		Output: graph.Encoding{DType: formats.Int8, Scale: 0.1, ZeroPoint: -3},
		Table:  int64s(1<<62+1, 2), Stages: []stage{{ramp(2, 3), 0.1}, {}, {vector(7), -1e300}},
	}
	wantRoundTrip(t, filepath.Join(t.TempDir(), "m.yaml"), g)

	_, err := build(oneNode("op: Custom, taps: [256]"), Options{})
	wantError(t, err, "taps", "fits uint8")
	g.Nodes[0].Op = holding[int]{}
	wantError(t, WriteYAML(new(strings.Builder), g), `node "y"`, "not registered")
}

func TestRegisterRefusesWhatWouldBeLost(t *testing.T) {
	wantError(t, Register(opr.MatMul{}), "name is taken")
	wantError(t, Register(&custom{}), "must be a struct")
	wantError(t, Register(holding[map[string]int]{}), "cannot hold a map")
	wantError(t, Register(holding[struct{ hidden int }]{Field: struct{ hidden int }{hidden: 1}}), "hidden is not exported")
	wantError(t, Register(struct {
		holding[int]
		Device string
	}{}), `key "device", which is taken`)
}
