package opr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Opaque stands for an ONNX operator that is not built in, with the types that its file declares.
// It can be planned, saved and exported, but not run. Its tensors are row-major, unless a
// context lists its kind.
type Opaque struct {
	// Domain is empty for a standard operator, and Opset is the version of that domain.
	Domain string
	Type   string
	Opset  int
	// Operands and Results describe the inputs and outputs of the ONNX node. The graph's node
	// has those that are not absent.
	Operands, Results []OpaqueTensor
	Attributes        []OpaqueAttribute
}

// OpaqueTensor is an input or an output of an Opaque.
type OpaqueTensor struct {
	DType formats.DType
	Shape []int
	// ElementType is ONNX's number for the type in the file, where DType stands in for another.
	ElementType int
	// Absent marks an optional one that is left out.
	Absent bool
	// Captured is the name by which a subgraph reads an operand that is not among the ONNX
	// node's inputs. Such operands come last.
	Captured string
}

// OpaqueAttribute is an attribute of an Opaque. Type says which of the other fields holds it:
// int or ints, float or floats, string or strings, or proto.
type OpaqueAttribute struct {
	Name, Type string
	Ints       []int64
	Floats     []float32
	Strings    []string
	// Proto is the whole encoded AttributeProto, for a tensor, a subgraph or any other type.
	Proto string
}

func init() { list(Opaque{}) }

// Kind implements graph.Op. It is the domain and the type, as in com.example.Warp or ai.onnx.Loop.
func (o Opaque) Kind() string {
	if o.Type == "" {
		return "Opaque"
	}
	return cmp.Or(o.Domain, "ai.onnx") + "." + o.Type
}

// Infer implements graph.Op. The results were declared for operands of certain types, so it takes no others.
func (o Opaque) Infer(in []graph.Type) ([]graph.Type, error) {
	operands, results := presentTypes(o.Operands), presentTypes(o.Results)
	if o.Type == "" || len(results) == 0 {
		return nil, errors.New("it needs a type and at least one result")
	}
	if err := wantInputs(in, len(operands)); err != nil {
		return nil, err
	}
	for i, want := range operands {
		if in[i].DType != want.DType || !in[i].Shape.Equal(want.Shape) {
			return nil, fmt.Errorf("input %d is %v %v, but its results were declared for %v", i, in[i].DType, in[i].Shape, want)
		}
	}
	return results, nil
}

func presentTypes(tensors []OpaqueTensor) []graph.Type {
	var types []graph.Type
	for _, t := range tensors {
		if !t.Absent {
			types = append(types, graph.Type{Encoding: graph.Encoding{DType: t.DType}, Shape: t.Shape, Format: formats.NCHW})
		}
	}
	return types
}

// Layout implements graph.LayoutRule. It works in any format that a context allows, hybrids included.
func (Opaque) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return slices.Repeat([]formats.Format{f.In}, len(in)), slices.Repeat([]formats.Format{f.Out}, len(out)), true
}
