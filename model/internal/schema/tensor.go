package schema

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/opr"
)

// A tensor attribute is one of:
//
//	0.5, or [[1, 2], [3, 4]]          float32 elements
//	conv1.weight                      a name in the weights file
//	{tensor: NAME, scale: 0.1, ...}   the same, with an encoding
//	{values: [1, 2], dtype: int32}    elements of another type
//	{tensor: NAME, dtype: float64}    a tensor of a type that is otherwise converted
//	false                             none, whatever the weights file has
//
// Left out, a node's own attribute KEY is NAME.KEY in the weights file, if that is there.

func (r *reader) tensor(it *item) *graph.Tensor {
	switch {
	case it.kind == mapping:
		return r.encodedTensor(it.record())
	case it.kind == sequence:
	case it.kind == null || it.word() == "false":
		return nil
	case bail.Try(func() { it.float(64) }) != nil:
		return r.stored(it.text)
	}
	return r.inline(it, graph.Encoding{})
}

func (r *reader) encodedTensor(keys *record) *graph.Tensor {
	var t *graph.Tensor
	implied := formats.Uint8
	var name string
	if keys.read("tensor", func(it *item) { name = it.string() }) {
		t = r.asStored(name)
		implied = t.DType
	} else {
		keys.require("values")
	}
	values, encoded := keys.take("values"), keys.hasEncoding()
	e := keys.encoding(implied)
	keys.finish()
	bail.If(e.Validate())
	switch {
	case t == nil:
		return r.inline(values, e)
	case values != nil:
		keys.fail("it has both a tensor and values")
	case !encoded:
		return r.stored(name)
	case e.DType != t.DType && e.DType != usualType(t.DType):
		keys.fail("the tensor is %v, not %v", t.DType, e.DType)
	case e.DType != t.DType:
		t = r.stored(name)
	}
	return &graph.Tensor{Type: graph.Type{Encoding: e, Shape: t.Shape, Format: t.Format}, Data: t.Data}
}

// usualType returns the type that a tensor of the weights file is read as, unless the model asks for the file's own.
// So a checkpoint in float64 can serve the operators that take float32.
func usualType(d formats.DType) formats.DType {
	switch {
	case d == formats.Float64:
		return formats.Float32
	case d.IsInteger() && d.Size() == 2:
		return formats.Int32
	case d.IsUnsigned() && d.Size() > 2:
		return formats.Int64
	}
	return d
}

// stored returns a tensor of the weights file, in its usual type.
func (b *builder) stored(name string) *graph.Tensor {
	t := b.asStored(name)
	cast := opr.Cast{DType: usualType(t.DType)}
	if cast.DType == t.DType {
		return t
	}
	if b.converted[name] == nil {
		usual := bail.Must(cast.Infer([]graph.Type{t.Type}))[0]
		bail.If(b.budget.Take(int64(usual.Bytes())))
		b.converted[name] = graph.NewTensor(usual)
		bail.If(cast.Eval([]*graph.Tensor{t}, []*graph.Tensor{b.converted[name]}))
	}
	return b.converted[name]
}

func (b *builder) asStored(name string) *graph.Tensor {
	switch {
	case b.tensors == nil:
		bail.Errorf("tensor %q would be in a weights file, but the model names none", name)
	case b.tensors[name] == nil:
		bail.Errorf("weights file: %w", suggest.Unknown("tensor", name, slices.Sorted(maps.Keys(b.tensors))))
	}
	b.used[name] = true
	return b.tensors[name]
}

// inline reads a number, or nested lists of them.
func (b *builder) inline(it *item, e graph.Encoding) *graph.Tensor {
	shape := formats.Shape{}
	for first := it; first.kind == sequence; first = first.values[0] {
		shape = append(shape, len(first.values))
		if len(first.values) == 0 {
			break
		}
	}
	bail.If(shape.Validate())
	it.expect(shape.Size() <= it.size, "lists of one length")
	bail.If(b.budget.Take(int64(shape.Size() * e.DType.Size())))
	t, position := graph.NewTensor(graph.Type{Encoding: e, Shape: shape}), 0
	var visit func(*item, formats.Shape)
	visit = func(it *item, shape formats.Shape) {
		if len(shape) == 0 {
			it.store(t, position)
			position++
			return
		}
		it.expect(it.kind == sequence && len(it.values) == shape[0], fmt.Sprintf("a list of %d", shape[0]))
		for _, element := range it.values {
			visit(element, shape[1:])
		}
	}
	visit(it, shape)
	return t
}

// store makes the item element i of t.
func (it *item) store(t *graph.Tensor, i int) {
	d := t.DType
	switch {
	case d.IsFloat():
		raw.Set(d, t.Data, i, it.float(8*max(d.Size(), 4)))
	case d == formats.Bool:
		graph.Elements[bool](t)[i] = it.bool()
	default:
		least, greatest := raw.Bounds(d)
		n, err := strconv.ParseUint(strings.TrimSpace(it.text), 10, 64)
		fits := n <= greatest
		if err != nil { // negative, or spelled as a float
			signed := it.int64()
			n, fits = uint64(signed), signed >= least && uint64(max(signed, 0)) <= greatest
		}
		it.expectFit(fits, d)
		raw.SetInteger(d, t.Data, i, int64(n))
	}
}

// weightSet gathers the tensors of a graph while it is written, each once.
type weightSet struct {
	// tensors is nil if there is to be no weights file.
	tensors map[string]*graph.Tensor
	names   map[tensorIdentity]string
	// leftOut holds the convolutions that are written without their weights.
	leftOut map[*graph.Node]bool
	// forClass says that the usual names are another graph's.
	forClass bool
}

// tensorIdentity is equal for tensors that share their memory and read it alike.
type tensorIdentity struct {
	first *byte
	dtype formats.DType
	shape string
}

func newWeightSet() *weightSet {
	return &weightSet{tensors: map[string]*graph.Tensor{}, names: map[tensorIdentity]string{}}
}

// attribute spells a node's own tensor, which need not be mentioned if it can have the usual name.
func (s *weightSet) attribute(t *graph.Tensor, usual string) string {
	if s.tensors == nil {
		return spell(t)
	}
	name := usual
	if !utf8.ValidString(usual) || s.forClass {
		name = s.unusualName(usual)
	}
	name = s.add(t, name)
	if name == usual && !s.forClass && !needsEncoding(t) {
		return ""
	}
	return reference(t, name)
}

// operand spells a tensor within an attribute. A single float stays in the text, where it can be seen.
func (s *weightSet) operand(t *graph.Tensor, node string) string {
	if t == nil {
		return "false"
	}
	floats := graph.Elements[float32](t)
	if len(floats) == 1 && !math.IsNaN(float64(floats[0])) {
		return strings.Repeat("[", len(t.Shape)) + formatFloat(float64(floats[0]), 32) + strings.Repeat("]", len(t.Shape))
	}
	if s.tensors == nil {
		return spell(t)
	}
	return reference(t, s.add(t, s.unusualName(node)))
}

// unusualName returns a new name that cannot be taken for NODE.KEY, since no key has a slash.
func (s *weightSet) unusualName(stem string) string {
	stem = strings.ToValidUTF8(stem, "?") + "/operand"
	name := stem
	for i := 2; s.tensors[name] != nil; i++ {
		name = stem + strconv.Itoa(i)
	}
	return name
}

// add returns the name that t is stored under: that one, unless it is there already.
func (s *weightSet) add(t *graph.Tensor, name string) string {
	bail.If(t.Validate())
	id := tensorIdentity{dtype: t.DType, shape: t.Shape.String() + string(t.Format.For(t.Shape))}
	if len(t.Data) > 0 {
		id.first = &t.Data[0]
	}
	if s.names[id] == "" {
		if t.Format == opr.InputMajor {
			t = t.To(formats.NCHW)
		}
		s.names[id], s.tensors[name] = name, t
	}
	return s.names[id]
}

func needsEncoding(t *graph.Tensor) bool { return t.IsQuantized() || usualType(t.DType) != t.DType }

func reference(t *graph.Tensor, name string) string {
	if !needsEncoding(t) {
		return quote(name)
	}
	l := &line{}
	l.put("tensor", quote(name))
	l.encoding(t.Encoding)
	return l.String()
}
