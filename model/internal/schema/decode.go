package schema

import (
	"encoding"
	"reflect"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/opr"
)

// reader reads the attributes of one node, or of a struct within them.
type reader struct {
	*record
	*builder
	node   string
	inputs []*graph.Value
	// nested is true within an attribute, where a tensor has no name unless it is given one.
	nested bool
}

// data returns the type of the node's first input, if it has one.
func (r *reader) data() graph.Type {
	if len(r.inputs) == 0 {
		return graph.Type{}
	}
	return r.inputs[0].Type
}

// into reads the fields of the struct that op points to.
func into[T any](r *reader, op *T) { r.fields(reflect.ValueOf(op).Elem()) }

// fields sets each field whose key is given and has not been taken.
func (r *reader) fields(v reflect.Value) {
	for _, a := range attributesOf(v.Type()) {
		field := v.FieldByIndex(a.index)
		switch {
		case field.Type() == encodingType:
			if r.hasEncoding() {
				field.Set(reflect.ValueOf(r.encoding(r.byteType())))
			} else {
				r.asked = append(r.asked, encodingKeys...)
			}
		case r.read(a.key, func(it *item) { r.decode(it, field) }):
			if r.tensors[r.node+"."+a.key] != nil {
				r.used[r.node+"."+a.key] = true // the file's tensor is overruled on purpose
			}
		case field.Type() == tensorType && !r.nested && !r.isClass && r.tensors[r.node+"."+a.key] != nil:
			field.Set(reflect.ValueOf(r.stored(r.node + "." + a.key)))
		}
	}
}

// byteType returns the element type that a scale implies when no other is named.
func (r *reader) byteType() formats.DType {
	d := r.data().DType
	if d.IsByte() {
		return d
	}
	return formats.Uint8
}

func (r *record) hasEncoding() bool {
	return r.peek("dtype") != nil || r.peek("scale") != nil || r.peek("zero_point") != nil
}

// encoding reads an encoding. With a scale and no dtype, it has the implied one.
func (r *record) encoding(implied formats.DType) (e graph.Encoding) {
	r.read("scale", func(it *item) {
		e.DType, e.Scale = implied, float32(it.float(32))
		it.expect(e.Scale > 0, "a positive number")
	})
	r.read("dtype", func(it *item) {
		e.DType = bail.Must(formats.ParseDType(it.word()))
		if e.DType == formats.BFloat16 {
			it.fail("a model cannot declare bfloat16: write float32, and plan it in that precision")
		}
	})
	r.read("zero_point", func(it *item) { e.ZeroPoint = int32(it.int()) })
	return e
}

func (r *reader) decode(it *item, v reflect.Value) {
	t := v.Type()
	switch {
	case t == tensorType:
		v.Set(reflect.ValueOf(r.tensor(it)))
	case t == graphType:
		v.Set(reflect.ValueOf(r.body(it)))
	case t == stepType:
		v.Set(reflect.ValueOf(r.step(it)))
	case t == modeType:
		v.SetString(string(parseMode(it)))
	case isText(t):
		bail.If(v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(it.string())))
	case t.Kind() == reflect.String && t.PkgPath() == modeType.PkgPath():
		v.SetString(it.word())
	case t.Kind() == reflect.String:
		v.SetString(it.string())
	case t.Kind() == reflect.Bool:
		v.SetBool(it.bool())
	case t.Kind() == reflect.Int && r.dimensions != nil:
		v.SetInt(int64(r.dimensions.extent(it)))
	case v.CanInt():
		n := it.int64()
		it.expectFit(!v.OverflowInt(n), t.Kind())
		v.SetInt(n)
	case v.CanUint():
		n := it.int64()
		it.expectFit(n >= 0 && !v.OverflowUint(uint64(n)), t.Kind())
		v.SetUint(uint64(n))
	case v.CanFloat():
		v.SetFloat(it.float(t.Bits()))
	case t.Kind() == reflect.Struct:
		inner := r.inner(it)
		inner.fields(v)
		inner.finish()
	default:
		r.decodeList(it, v)
	}
}

func (r *reader) inner(it *item) *reader {
	return &reader{record: it.record(), builder: r.builder, node: r.node, inputs: r.inputs, nested: true}
}

// decodeList repeats a short list to fill an array: 1 stands for [1, 1], and [1, 2] for [1, 2, 1, 2].
func (r *reader) decodeList(it *item, v reflect.Value) {
	elements := it.list()
	n := len(elements)
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	} else if n != v.Len() && n != 1 && (n != 2 || v.Len() != 4) {
		it.fail("it has %d entries, want 1 or %d", n, v.Len())
	}
	for i := range v.Len() {
		r.decode(elements[i%n], v.Index(i))
	}
}

// modes holds each by its name with no underscores, so that LeakyReLU and hardswish are understood.
var modes = func() map[string]opr.Mode {
	all := map[string]opr.Mode{}
	for _, m := range opr.Modes() {
		all[strings.ReplaceAll(string(m), "_", "")] = m
	}
	return all
}()

func parseMode(it *item) opr.Mode {
	m, known := modes[strings.ReplaceAll(it.word(), "_", "")]
	if !known {
		it.fail("%w", suggest.Unknown("mode", opr.Mode(it.text), opr.Modes()))
	}
	return m
}
