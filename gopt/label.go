package gopt

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// A label is one way for a value to exist. The solver knows it by its number.
type label struct {
	device graph.Device
	format formats.Format
	fused  bool
	// summed says that the producer has also summed each plane.
	summed bool
	// bfloat16 says that a float32 is stored in that.
	bfloat16 bool
}

// stored is the one label of a Constant's value in the solver's problem: each reader gets a copy
// as it wants it, made before any run.
var stored = label{device: graph.CPU, format: "constant"}

func labelFor(t graph.Type, device graph.Device, fused, summed bool) label {
	return label{device, t.Format, fused, summed, t.DType == formats.BFloat16}
}

// typeOf returns v's type under l.
func (l label) typeOf(v *graph.Value) graph.Type {
	t := v.In(l.format)
	if l.bfloat16 {
		t.DType = formats.BFloat16
	}
	return t
}

// String returns the label as in NCHW8, cuda:NCHW4, bf16:NHWC or fused:NCHW8.
func (l label) String() string {
	name := string(l.format)
	if l.device != graph.CPU {
		name = string(l.device) + ":" + name
	}
	if l.bfloat16 {
		name = "bf16:" + name
	}
	if l.fused {
		name = "fused:" + name
	}
	if l.summed {
		name = "summed:" + name
	}
	return name
}

// labelTable numbers labels as they are met.
type labelTable struct {
	list    []label
	numbers map[label]int
}

func (t *labelTable) number(l label) int {
	number, known := t.numbers[l]
	if !known {
		number = len(t.list)
		t.list, t.numbers[l] = append(t.list, l), number
	}
	return number
}

func (t *labelTable) names() []string {
	return lists.Map(t.list, label.String)
}
