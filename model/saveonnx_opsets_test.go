package model

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
)

// oldCases read the tensor "in", which is x or else x behind a cut. Kinds is an operator that the export of the first must have.
func oldCases() map[string]operatorCase {
	image, doubles := ramp(1, 1, 4, 4), graph.TensorOf([]float64{-2, 0, 3}, 3)
	floatsAttr := func(name string, values ...float32) message {
		m := message{}.string(1, name)
		for _, v := range values {
			m = m.float(7, v)
		}
		return m
	}
	branch := func(name, line string) message {
		return message{}.string(1, name).bytes(6, message{}.bytes(1, node(line)).bytes(12, message{}.string(1, line[:1])))
	}
	return map[string]operatorCase{
		"Upsample 7": {opset: 7, x: image, nodes: nodes(node("y = Upsample in", floatsAttr("scales", 1, 1, 2, 1.5)))},
		"Upsample 9": {opset: 9, x: image, initializers: tensors{"by": vector(1, 1, 2, 2)}, nodes: nodes(node("y = Upsample in by", stringAttr("mode", "linear")))},
		"Resize 10":  {opset: 10, x: image, initializers: tensors{"by": vector(1, 1, 0.6, 1.7)}, nodes: lines("y = Resize in by")},
		"Slice 9":    {opset: 9, x: image, nodes: nodes(node("y = Slice in", intsAttr("starts", 1), intsAttr("ends", 3), intsAttr("axes", 2)))},
		"TopK 9":     {opset: 9, x: image, nodes: nodes(node("y i = TopK in", intAttr("k", 2)))},
		"Clip 10":    {opset: 10, x: image, nodes: nodes(node("y = Clip in", floatAttr("max", 5)))},
		"Pad 10":     {opset: 10, x: signed, nodes: nodes(node("y = Pad in", intsAttr("pads", 1, 2), floatAttr("value", 7)))},
		"Abs 11":     {opset: 11, x: int64s(-3, 1<<60, 0), nodes: lines("y = Abs in"), kinds: "Where"},
		"RoiAlign 11": {opset: 11, x: image, initializers: tensors{"boxes": floats(dims{1, 4}, 0, 0, 3, 2), "of": int64s(0)},
			nodes: lines("y = RoiAlign in boxes of"), kinds: "RoiAlign"},
		"QLinearConv 11": {opset: 11, x: levelsIn, initializers: levels, nodes: lines("y = QLinearConv in xs xz w ws wz ys yz b"), kinds: "QLinearConv"},
		"zero points by channel 11": {opset: 11, x: levelsIn, nodes: lines("y = QLinearConv in xs xz w ws zeros ys yz b"), kinds: "Conv", initializers: tensors{
			"xs": levels["xs"], "xz": levels["xz"], "w": levels["w"], "ws": levels["ws"], "ys": levels["ys"], "yz": levels["yz"], "b": levels["b"], "zeros": graph.TensorOf([]int8{1, -1}, 2),
		}},
		"ScatterND 16": {opset: 16, x: signed, initializers: tensors{"at": shaped(int64s(1), 1, 1), "more": vector(5)},
			nodes: nodes(node("y = ScatterND in at more", stringAttr("reduction", "add")))},
		"If with no types": {opset: 13, x: vector(1), nodes: nodes(node("c = Cast in", intAttr("to", 9)), node("y = If c", branch("then_branch", "a = Neg in"), branch("else_branch", "b = Relu in")))},
		"float64":          {x: doubles, nodes: lines("a = LeakyRelu in", "b = Elu a", "c = HardSwish b", "d = Softplus c", "e = Cos d", "y = Tan e"), kinds: "Sin"},
	}
}

// notInOpset11 holds the attributes that opset 11 no longer has, or does not have yet.
var notInOpset11 = []string{"scales", "starts", "k", "max", "value Pad", "pads Pad", "coordinate_transformation_mode RoiAlign", "axis DequantizeLinear", "allowzero"}

func TestExportsKeepToTheirOpset(t *testing.T) {
	for name, c := range oldCases() {
		for i, entry := range []string{"in = Identity x", "in = Reshape x shape"} {
			t.Run(fmt.Sprint(name, i), func(t *testing.T) {
				body := onnxGraph(c.x.Type, c.x.DType, c.initializers, append(lines(entry, "cut = Reshape x shape"), c.nodes...)...).
					bytes(11, valueInfo("shape", formats.Int64, len(c.x.Shape))).bytes(12, message{}.string(1, "cut"))
				shape := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: formats.Int64}, Shape: dims{len(c.x.Shape)}})
				for axis, extent := range c.x.Shape {
					graph.Elements[int64](shape)[axis] = int64(extent)
				}
				g, in := must(build(onnxFile(cmp.Or(c.opset, 17), body), Options{})), tensors{"x": c.x, "shape": shape}
				data := exported(t, planned(t, g, "extends: onnx", gopt.Options{}).Graph)
				wantTensor(t, must(imported(t, data, Options{}).Eval(t.Context(), in, nil))["y"], must(g.Eval(t.Context(), in, nil))["y"])

				file := &onnxpb.ModelProto{}
				check(t, proto.Unmarshal(data, file))
				opset := int(file.OpsetImport[0].GetVersion())
				if opset != max(cmp.Or(c.opset, 17), 11) {
					t.Errorf("the opset is %d", opset)
				}
				if i == 0 && c.kinds != "" && !slices.ContainsFunc(file.Graph.Node, func(n *onnxpb.NodeProto) bool { return n.GetOpType() == c.kinds }) {
					t.Errorf("it has no %s", c.kinds)
				}
				for _, n := range file.Graph.Node {
					checkAttributes(t, n, opset)
				}
			})
		}
	}
}

func checkAttributes(t *testing.T, n *onnxpb.NodeProto, opset int) {
	for _, a := range n.Attribute {
		if opset == 11 && (slices.Contains(notInOpset11, a.GetName()) || slices.Contains(notInOpset11, a.GetName()+" "+n.GetOpType())) {
			t.Errorf("%s has %s", n.GetOpType(), a.GetName())
		}
		for _, out := range a.G.GetOutput() {
			if out.Type != nil && out.Type.GetTensorType().GetElemType() == 0 {
				t.Errorf("a branch declares %q with no element type", out.GetName())
			}
		}
	}
}

func TestAnUndeclaredOutputOfATailGetsItsPortsType(t *testing.T) {
	body := message{}.bytes(1, node("y = Reshape x shape")).bytes(11, valueInfo("x", formats.Float16, 1), valueInfo("shape", formats.Int64, 1)).bytes(12, message{}.string(1, "y"))
	file := &onnxpb.ModelProto{}
	check(t, proto.Unmarshal(exported(t, must(build(onnxFile(17, body), Options{}))), file))
	last := file.Graph.Node[len(file.Graph.Node)-1]
	if last.GetOpType() != "Cast" || last.Output[0] != "y" || int32(last.Attribute[0].GetI()) != file.Graph.Output[0].Type.GetTensorType().GetElemType() {
		t.Errorf("%v does not give the type of %v", last, file.Graph.Output[0])
	}
}

func TestAFloat16InputMayBeAnOutput(t *testing.T) {
	x := valueInfo("x", formats.Float16, 2)
	g := must(build(onnxFile(17, message{}.bytes(11, x).bytes(12, x)), Options{}))
	checkSameResults(t, g, imported(t, exported(t, g), Options{}), 1)
}
