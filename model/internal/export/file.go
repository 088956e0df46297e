package export

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// File is a model that is encoded, but for its initializers.
type File struct {
	// head and foot are the fields of the ModelProto around its graph.
	head, graph, foot message
	initializers      []*tensor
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

// encoded returns the NodeProtos that stand for n.
func (n *node) encoded() []message {
	if n.encode != nil {
		return n.encode(n)
	}
	return []message{n.plain()}
}

func (n *node) plain() message {
	m := message{}.strings(1, namesOf(n.in)...).strings(2, namesOf(n.out)...).strings(4, n.op)
	for number, text := range []string{3: n.name, 7: n.domain} {
		if text != "" {
			m = m.strings(protowire.Number(number), text)
		}
	}
	for _, a := range n.attributes {
		m = m.bytes(5, a)
	}
	return m
}

// made returns the tensors that s's nodes write.
func (s *scope) made() (tensors []*tensor) {
	for _, n := range s.nodes {
		tensors = append(tensors, n.out...)
	}
	return slices.DeleteFunc(tensors, func(t *tensor) bool { return t == nil })
}

func (t *tensor) valueInfo() message {
	var shape message
	for _, extent := range t.shape {
		dimension := message{}
		if extent > 0 || !t.dynamic {
			dimension = dimension.int(1, int64(extent))
		}
		shape = shape.bytes(1, dimension)
	}
	return message{}.strings(1, t.name).bytes(2, message{}.bytes(1, message{}.int(1, int64(t.dtype)).bytes(2, shape)))
}

// tensorHead returns a TensorProto without its elements.
func tensorHead(name string, dtype elementType, shape []int) (m message) {
	for _, extent := range shape {
		m = m.int(1, int64(extent))
	}
	return m.int(2, int64(dtype)).strings(8, name)
}

func (e *exporter) withOpsets(m message, number protowire.Number) message {
	for _, domain := range slices.Sorted(maps.Keys(e.opsets)) {
		m = m.bytes(number, message{}.strings(1, domain).int(2, int64(e.opsets[domain])))
	}
	return m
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
	f := &File{head: message{}.int(1, e.irVersion()).strings(2, "layoutopt")}
	for _, n := range e.main.nodes {
		for _, encoded := range n.encoded() {
			f.graph = f.graph.bytes(1, encoded)
		}
	}
	f.graph = f.graph.strings(2, strings.ToValidUTF8(cmp.Or(e.graph.Name, "graph"), "?"))
	isPort := map[*tensor]bool{}
	for number, ports := range [][]*tensor{11: e.inputs, 12: e.outputs} {
		for _, t := range ports {
			f.graph, isPort[t] = f.graph.bytes(protowire.Number(number), t.valueInfo()), true
		}
	}
	for _, t := range e.main.made() {
		if !isPort[t] {
			f.graph = f.graph.bytes(13, t.valueInfo())
		}
	}
	f.initializers, f.foot = e.initializers, e.withOpsets(nil, 8)
	for _, function := range e.functions {
		f.foot = f.foot.bytes(25, function)
	}
	for _, key := range slices.Sorted(maps.Keys(e.metadata)) {
		f.foot = f.foot.entry(14, key, e.metadata[key])
	}
	return f
}

// Size returns about how many bytes the file takes with its initializers inside it.
func (f *File) Size() int64 {
	const perInitializer = 100
	size := int64(len(f.head) + len(f.graph) + len(f.foot))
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
	pieces, length, offset := [][]byte{f.graph}, int64(len(f.graph)), int64(0)
	for _, t := range f.initializers {
		head, size := tensorHead(t.name, t.dtype, t.shape), int64(len(t.data.Data))
		var data []byte
		if location != "" && size >= leastExternal {
			head = head.entry(13, "location", location).entry(13, "offset", strconv.FormatInt(offset, 10)).entry(13, "length", strconv.FormatInt(size, 10)).int(14, 1)
			offset += size + (-size & (externalAlignment - 1))
		} else {
			head, data = head.header(9, size), stored.LittleEndian(t.data)
		}
		head = append(message{}.header(5, int64(len(head)+len(data))), head...)
		pieces, length = append(pieces, head, data), length+int64(len(head)+len(data))
	}
	return writeAll(w, slices.Concat([][]byte{slices.Clip(f.head).header(7, length)}, pieces, [][]byte{f.foot})...)
}

// WriteData writes the initializers that Write leaves out when it is given a location.
func (f *File) WriteData(w io.Writer) error {
	for _, t := range f.initializers {
		if size := len(t.data.Data); size >= leastExternal {
			if err := writeAll(w, stored.LittleEndian(t.data), make([]byte, -size&(externalAlignment-1))); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeAll(w io.Writer, pieces ...[]byte) error {
	for _, piece := range pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
