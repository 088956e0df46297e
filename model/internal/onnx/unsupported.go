package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model/internal/ports"
)

// Lack is something in a model that is not supported, with the first node or input that has it.
type Lack struct{ What, Where string }

// RefusalError is the error for a model that has some.
type RefusalError struct {
	Lacks []Lack
	// Cut holds the last tensors that can be computed without them.
	Cut []ports.Input

	listed map[string]bool
}

func (r *RefusalError) Error() string {
	return fmt.Sprintf("%s is not supported (%q)", r.Lacks[0].What, r.Lacks[0].Where)
}

// Unwrap returns errors.ErrUnsupported.
func (*RefusalError) Unwrap() error { return errors.ErrUnsupported }

func (r *RefusalError) add(what, where string) {
	if r.listed == nil {
		r.listed = map[string]bool{}
	}
	if !r.listed[what] {
		r.listed[what], r.Lacks = true, append(r.Lacks, Lack{what, where})
	}
}

func isTranslated(op string) bool { return translators[op] != nil }

// lacks returns what to call the parts of n that cannot be translated, leaving out its subgraphs.
func (b *builder) lacks(n *node) (lacks []string) {
	if !isTranslated(n.op) {
		return []string{printable(cmp.Or(n.op, "an operator with no name"))}
	}
	form := b.unsupportedForm(n)
	if form != "" {
		lacks = append(lacks, form)
	}
	tensors := make([]*tensor, 0, 16)
	for _, name := range n.inputs {
		tensors = append(tensors, b.model.initializers[name])
	}
	for _, a := range n.attributes {
		tensors = append(tensors, a.tensor)
		switch {
		case a.name == "sparse_value":
			tensors = append(tensors, &tensor{sparse: true})
		case strings.HasPrefix(a.name, "value_string"):
			tensors = append(tensors, &tensor{dataType: typeString})
		case (a.name == "to" || a.name == "output_dtype" || a.name == "output_datatype") && len(a.ints) == 1 && a.ints[0] != 0:
			tensors = append(tensors, &tensor{dataType: dataType(a.ints[0])})
		}
	}
	for _, t := range tensors {
		switch {
		case t == nil:
		case t.sparse:
			lacks = append(lacks, "sparse tensors")
		case !t.dataType.isSupported():
			lacks = append(lacks, fmt.Sprintf("%v tensors", t.dataType))
		}
	}
	return lacks
}

// filterInputs says which input of each convolution is its filter.
var filterInputs = map[string]int{"Conv": 1, "ConvTranspose": 1, "ConvInteger": 1, "QLinearConv": 3, "com.microsoft.FusedConv": 1}

// unsupportedForm names a use of a supported operator that is not.
func (b *builder) unsupportedForm(n *node) string {
	has := func(i int) bool { return i < len(n.inputs) && n.inputs[i] != "" }
	gives := func(i int) bool { return i < len(n.outputs) && n.outputs[i] != "" }
	is := func(name string, v int) bool {
		a, _ := n.attribute(name)
		return slices.Equal(a.ints, []int{v})
	}
	axes := len(n.intsAttr("kernel_shape"))
	weight := filterInputs[n.op]
	if weight > 0 && has(weight) {
		t := b.model.initializers[n.inputs[weight]]
		if t != nil {
			axes = len(t.shape) - 2
		}
	}
	switch {
	case axes > 3 && n.op != "MaxUnpool" && n.op != "DeformConv":
		return fmt.Sprintf("%d-D %s", axes, n.op)
	case n.op == "Resize" && n.stringAttr("coordinate_transformation_mode", "") == "tf_crop_and_resize":
		return "Resize with tf_crop_and_resize"
	case n.op == "BatchNormalization" && (is("training_mode", 1) || is("is_test", 0) || b.model.opset < 14 && gives(1)):
		return "BatchNormalization in training mode"
	case n.op == "Scan" && b.model.opset < 9:
		return "Scan at opset 8"
	case n.op == "Attention" && (has(4) || has(5) || has(6)):
		return "Attention with a cache"
	case n.op == "com.microsoft.Attention" && has(4), n.op == "com.microsoft.MultiHeadAttention" && (has(6) || has(7)):
		return n.op + " with a cache"
	case n.op == "com.microsoft.Attention" && is("do_rotary", 1):
		return n.op + " with do_rotary"
	case n.opType == "MatMulNBits" && has(4):
		return "MatMulNBits with g_idx"
	case is("channels_last", 1):
		return n.opType + " with channels_last"
	}
	activations, _ := n.attribute("activations")
	for _, name := range activations.texts {
		if _, ok := recurrentActivations[strings.ToLower(name)]; !ok {
			return fmt.Sprintf("%s with the activation %s", n.opType, printable(name))
		}
	}
	return ""
}

// noteLacks notes what nodes and their subgraphs lack.
func (b *builder) noteLacks(nodes ...*node) {
	walk(nodes, func(n *node) {
		for _, what := range b.lacks(n) {
			b.refused.add(what, n.label())
		}
	})
}

// lose gives up on n, because of what it lacks or what it reads.
func (b *builder) lose(n *node) {
	b.noteLacks(n)
	for _, name := range n.outputs {
		b.lost[name] = name != ""
	}
	b.frontier = append(b.frontier, n.reads()...)
}

// refusal returns the error for what has been lacked, if anything has. Every tensor of its cut
// has been translated, so the model runs up to there.
func (b *builder) refusal(outputs []string) error {
	if len(b.refused.Lacks) == 0 {
		return nil
	}
	listed := map[string]bool{}
	for _, name := range slices.Concat(b.frontier, outputs) {
		v := b.values[name]
		switch {
		case listed[name] || b.model.producers[name] == nil:
		case b.postponed[name]:
			b.refused.Cut = append(b.refused.Cut, ports.Input{Name: name, DType: b.model.declared[name].dataType.atPort()})
		case v != nil && !b.isConstant(v) && b.sequences[v] == nil:
			b.refused.Cut = append(b.refused.Cut, ports.Input{Name: name, DType: v.DType, Shape: append(formats.Shape{}, v.Shape...)})
		}
		listed[name] = true
	}
	return &b.refused
}
