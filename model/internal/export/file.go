package export

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// File is a model that is ready to be written.
type File struct {
	model        *onnxpb.ModelProto
	graph        *onnxpb.GraphProto
	initializers []*tensor
}

func namesOf(tensors []*tensor) []string {
	names := make([]string, len(tensors))
	for i, t := range tensors {
		if t != nil {
			names[i] = t.name
		}
	}
	return names
}

// encodeNodes returns the NodeProtos that stand for s's nodes.
func (s *scope) encodeNodes() (nodes []*onnxpb.NodeProto) {
	for _, n := range s.nodes {
		if n.encode != nil {
			nodes = append(nodes, n.encode(n)...)
		} else {
			nodes = append(nodes, n.plain())
		}
	}
	return nodes
}

func (n *node) plain() *onnxpb.NodeProto {
	return &onnxpb.NodeProto{Name: &n.name, Domain: &n.domain, OpType: &n.op, Input: namesOf(n.in), Output: namesOf(n.out), Attribute: n.attributes}
}

// made returns the tensors that s's nodes write.
func (s *scope) made() (tensors []*tensor) {
	for _, n := range s.nodes {
		tensors = append(tensors, n.out...)
	}
	return slices.DeleteFunc(tensors, func(t *tensor) bool { return t == nil })
}

func valueInfos(tensors []*tensor) (infos []*onnxpb.ValueInfoProto) {
	for _, t := range tensors {
		shape := append([]int{}, t.shape...)
		for axis, e := range shape {
			if e == 0 && t.dynamic {
				shape[axis] = -1
			}
		}
		if t.unranked {
			shape = nil
		}
		info := onnxpb.ValueInfo(t.name, t.dtype, shape)
		for axis, e := range shape {
			if extent.IsOpen(e) {
				info.Type.GetTensorType().Shape.Dim[axis].Value = &onnxpb.TensorShapeProto_Dimension_DimParam{DimParam: extent.String(e)}
			}
		}
		infos = append(infos, info)
	}
	return infos
}

// irVersion returns the oldest that has all that the file uses.
func (e *exporter) irVersion() int64 {
	switch {
	case e.opset >= 23:
		return int64(min(e.opset, 25) - 12)
	case e.opset >= 21 || e.functions != nil:
		return 10
	default:
		return 9
	}
}

func (e *exporter) encode() *File {
	isOutput := map[*tensor]bool{}
	for _, t := range e.outputs {
		isOutput[t] = true
	}
	return &File{
		model: &onnxpb.ModelProto{
			IrVersion: new(e.irVersion()), ProducerName: new("layoutopt"),
			OpsetImport: onnxpb.Opsets(e.opsets), Functions: e.functions, MetadataProps: onnxpb.Entries(e.metadata),
		},
		graph: &onnxpb.GraphProto{
			Name: new(strings.ToValidUTF8(cmp.Or(e.graph.Name, "graph"), "?")), Node: e.main.encodeNodes(),
			Input: valueInfos(e.inputs), Output: valueInfos(e.outputs),
			ValueInfo: valueInfos(slices.DeleteFunc(e.main.made(), func(t *tensor) bool { return isOutput[t] })),
		},
		initializers: e.initializers,
	}
}

// Size returns about how many bytes the file takes with its initializers inside it.
func (f *File) Size() int64 {
	const perInitializer = 100
	size := int64(proto.Size(f.model) + proto.Size(f.graph))
	for _, t := range f.initializers {
		size += int64(len(t.data.Data) + len(t.name) + perInitializer)
	}
	return size
}

// An external tensor starts on a page, so that it can be mapped. A small one stays inside, where shape inference can read it.
const (
	externalAlignment = 4096
	leastExternal     = 1024
)

// Write writes the model. With a location, that is the name of the file that WriteData fills.
func (f *File) Write(w io.Writer, location string) error {
	var initializers []*onnxpb.TensorProto
	offset := int64(0)
	for _, t := range f.initializers {
		p, size := onnxpb.Tensor(t.name, t.dtype, t.shape, nil), int64(len(t.data.Data))
		if location != "" && size >= leastExternal {
			p.DataLocation = onnxpb.TensorProto_EXTERNAL.Enum()
			p.ExternalData = onnxpb.Entries(map[string]string{"location": location, "offset": strconv.FormatInt(offset, 10), "length": strconv.FormatInt(size, 10)})
			offset += size + (-size & (externalAlignment - 1))
		} else {
			p.RawData = stored.LittleEndian(t.data)
		}
		initializers = append(initializers, p)
	}
	return onnxpb.WriteModel(w, f.model, f.graph, initializers)
}

// WriteData writes the initializers that Write leaves out when it is given a location.
func (f *File) WriteData(w io.Writer) error {
	for _, t := range f.initializers {
		size := len(t.data.Data)
		if size < leastExternal {
			continue
		}
		for _, piece := range [][]byte{stored.LittleEndian(t.data), make([]byte, -size&(externalAlignment-1))} {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
	}
	return nil
}
