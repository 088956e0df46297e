package export

import (
	"math"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// oldestRaised is the first opset that broadcasts as later ones do.
const oldestRaised = 7

// A raiser rewrites a tail for oldestOpset, since older ones cannot say much of what is exported.
// Mostly, an attribute has become an input.
type raiser struct {
	opset int
	// otherFloats says that some tensor is a float other than float32, whose constants would need that type.
	otherFloats bool
	taken       map[string]bool
	// nodes holds those of the graph at hand.
	nodes []*onnxpb.NodeProto
}

// raise brings m up to oldestOpset, if it is older.
func raise(m *onnxpb.ModelProto) {
	for _, opset := range m.OpsetImport {
		if opset.GetDomain() != "" || opset.GetVersion() < oldestRaised || opset.GetVersion() >= oldestOpset {
			continue
		}
		r := &raiser{opset: int(opset.GetVersion()), otherFloats: hasOtherFloats(m.Graph), taken: map[string]bool{}}
		renamer(func(name string) string {
			r.taken[name] = true
			return name
		}).graph(m.Graph)
		eachGraph(m.Graph, func(g *onnxpb.GraphProto) {
			r.nodes = nil
			for _, n := range g.Node {
				r.raise(n)
				r.nodes = append(r.nodes, n)
			}
			g.Node = r.nodes
		})
		opset.Version = new(int64(oldestOpset))
	}
}

// eachGraph visits g and all its subgraphs.
func eachGraph(g *onnxpb.GraphProto, visit func(*onnxpb.GraphProto)) {
	visit(g)
	for _, n := range g.Node {
		for _, a := range n.Attribute {
			if a.G != nil {
				eachGraph(a.G, visit)
			}
		}
	}
}

// hasOtherFloats reports whether some tensor of g may be a float other than float32.
func hasOtherFloats(g *onnxpb.GraphProto) (has bool) {
	note := func(t int32) {
		has = has || slices.Contains([]elementType{float16Type, float64Type, onnxpb.TensorProto_BFLOAT16}, elementType(t))
	}
	eachGraph(g, func(g *onnxpb.GraphProto) {
		for _, in := range g.Input {
			note(in.Type.GetTensorType().GetElemType())
		}
		for _, t := range g.Initializer {
			note(t.GetDataType())
		}
		for _, n := range g.Node {
			for _, a := range n.Attribute {
				note(a.T.GetDataType())
				if a.GetName() == "to" {
					note(int32(a.GetI()))
				}
			}
		}
	})
	return has
}

// take removes an attribute, and returns it or nil.
func take(n *onnxpb.NodeProto, name string) (taken attribute) {
	n.Attribute = slices.DeleteFunc(n.Attribute, func(a attribute) bool {
		if a.GetName() == name {
			taken = a
		}
		return a.GetName() == name
	})
	return taken
}

// add puts a node ahead of the one at hand, and returns the name of its result.
func (r *raiser) add(op string, inputs []string, attributes ...attribute) string {
	name := op
	for i := len(r.taken); r.taken[name]; i++ {
		name = op + strconv.Itoa(i)
	}
	r.taken[name] = true
	r.nodes = append(r.nodes, &onnxpb.NodeProto{OpType: &op, Input: inputs, Output: []string{name}, Attribute: attributes})
	return name
}

func (r *raiser) constant(t *graph.Tensor) string {
	return r.add("Constant", nil, onnxpb.TensorAttribute("value", onnxpb.Tensor("", elementTypeOf(t.DType), t.Shape, stored.LittleEndian(t))))
}

// ints returns an input that holds an attribute's list, and is left out if the attribute is.
func (r *raiser) ints(a attribute) string {
	if a == nil {
		return ""
	}
	return r.constant(graph.TensorOf(a.Ints, len(a.Ints)))
}

// number is ints for a float, which must be of the data's type. It is also left out if it has its default.
func (r *raiser) number(a attribute, otherwise float32) string {
	if a == nil || a.GetF() == otherwise {
		return ""
	}
	if r.otherFloats {
		bail.Errorf("at opset %d, the type of its attribute %q is unknown: convert the model to opset %d first", r.opset, a.GetName(), oldestOpset)
	}
	return r.constant(graph.TensorOf([]float32{a.GetF()}))
}

func (r *raiser) raise(n *onnxpb.NodeProto) {
	op := n.GetOpType()
	switch {
	case n.GetDomain() != "":
	case op == "BatchNormalization":
		spatial := take(n, "spatial")
		if spatial != nil && spatial.GetI() == 0 {
			bail.Errorf("opset %d has no BatchNormalization that is not spatial", oldestOpset)
		}
	case op == "Clip":
		n.Input = append(n.Input, r.number(take(n, "min"), -math.MaxFloat32), r.number(take(n, "max"), math.MaxFloat32))
	case op == "Pad":
		n.Input = append(n.Input, r.ints(take(n, "pads")), r.number(take(n, "value"), 0))
	case op == "Scatter":
		n.OpType = new("ScatterElements")
	case op == "Slice" && r.opset < 10:
		n.Input = append(n.Input, r.ints(take(n, "starts")), r.ints(take(n, "ends")), r.ints(take(n, "axes")))
	case op == "TopK" && r.opset < 10:
		n.Input = append(n.Input, r.ints(intsAttr("k", take(n, "k").GetI())))
	case op == "Upsample" || op == "Resize":
		r.resize(n)
	}
}

func (r *raiser) resize(n *onnxpb.NodeProto) {
	if len(n.Input) == 1 {
		scales := take(n, "scales").GetFloats()
		n.Input = append(n.Input, r.constant(graph.TensorOf(scales, len(scales))))
	}
	x, scales, region := n.Input[0], n.Input[1], r.constant(graph.TensorOf([]float32{}, 0))
	mode, asymmetric := string(take(n, "mode").GetS()), stringAttr("coordinate_transformation_mode", "asymmetric")
	how := stringAttr("nearest_mode", "floor")
	switch {
	case mode != "" && mode != "nearest":
		how = stringAttr("mode", "linear")
	case n.GetOpType() == "Resize": // along an axis that shrinks, runtimes round up
		one := r.constant(graph.TensorOf([]float32{1}))
		x = r.add("Resize", []string{x, region, r.add("Min", []string{scales, one})}, asymmetric, stringAttr("nearest_mode", "ceil"))
		scales = r.add("Max", []string{scales, one})
	}
	n.OpType, n.Input, n.Attribute = new("Resize"), []string{x, region, scales}, []attribute{asymmetric, how}
}
