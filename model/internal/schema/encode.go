package schema

import (
	"encoding"
	"encoding/base64"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// line is a YAML mapping in flow style, while it is written.
type line struct {
	keys, values []string
}

// put adds a key, unless it is there already: as in reading, the first to ask has it.
func (l *line) put(key, value string) {
	if !slices.Contains(l.keys, key) {
		l.keys, l.values = append(l.keys, key), append(l.values, value)
	}
}

// omit keeps a key out.
func (l *line) omit(key string) { l.put(key, "") }

func (l *line) String() string {
	var pairs []string
	for i, key := range l.keys {
		if l.values[i] != "" {
			pairs = append(pairs, key+": "+l.values[i])
		}
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func (l *line) encoding(e graph.Encoding) {
	l.put("dtype", e.DType.String())
	if e.IsQuantized() {
		l.put("scale", formatFloat(float64(e.Scale), 32))
		l.put("zero_point", strconv.Itoa(int(e.ZeroPoint)))
	}
}

// writer writes the attributes of one node, or of a struct within them.
type writer struct {
	line
	weights *weightSet
	node    *graph.Node
	nested  bool
}

// from writes the fields of op.
func from[T any](w *writer, op, defaults T) { w.fields(reflect.ValueOf(op), reflect.ValueOf(defaults)) }

// fields writes each field that has something to say, and whose key has not been put.
func (w *writer) fields(v, defaults reflect.Value) {
	for _, a := range attributesOf(v.Type()) {
		field, otherwise := v.FieldByIndex(a.index), defaults.FieldByIndex(a.index)
		switch {
		case slices.Contains(w.keys, a.key) || goesUnsaid(field, otherwise):
		case field.Type() == encodingType:
			w.encoding(field.Interface().(graph.Encoding))
		case field.Type() == tensorType && !w.nested && !field.IsNil():
			w.put(a.key, w.weights.attribute(field.Interface().(*graph.Tensor), w.node.Name+"."+a.key))
		default:
			w.put(a.key, w.encode(field, otherwise))
		}
	}
}

// goesUnsaid holds for a default that is empty, or that is a window's. Other defaults are worth reading.
func goesUnsaid(v, otherwise reflect.Value) bool {
	switch {
	case v.Kind() == reflect.Slice:
		return v.Len() == 0 && otherwise.Len() == 0
	case v.Kind() == reflect.Array && v.Comparable():
		return v.Equal(otherwise)
	}
	return v.IsZero() && otherwise.IsZero()
}

func (w *writer) inner() *writer { return &writer{weights: w.weights, node: w.node, nested: true} }

// encode spells v. A struct is read over what was there otherwise, so only differences count.
func (w *writer) encode(v, otherwise reflect.Value) string {
	t := v.Type()
	switch {
	case t == tensorType:
		return w.weights.operand(v.Interface().(*graph.Tensor), w.node.Name)
	case t == graphType:
		return w.body(v.Interface().(*graph.Graph))
	case t == stepType:
		return w.step(v.Interface().(opr.PostOp))
	case isText(t):
		return quote(string(bail.Must(v.Interface().(encoding.TextMarshaler).MarshalText())))
	case t.Kind() == reflect.String:
		return quote(v.String())
	case t.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case t.Kind() == reflect.Int:
		return spellExtent(int(v.Int()))
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return formatFloat(v.Float(), t.Bits())
	case t.Kind() == reflect.Struct:
		inner := w.inner()
		inner.fields(v, otherwise)
		return inner.String()
	}
	return w.encodeList(v, otherwise)
}

func (w *writer) encodeList(v, otherwise reflect.Value) string {
	words := make([]string, v.Len())
	for i := range words {
		before := reflect.Zero(v.Type().Elem())
		if v.Kind() == reflect.Array {
			before = otherwise.Index(i)
		}
		words[i] = w.encode(v.Index(i), before)
	}
	if v.Kind() == reflect.Array && len(words) > 0 && v.Index(0).CanInt() && len(slices.Compact(slices.Clone(words))) == 1 {
		return words[0]
	}
	return list(words, func(word string) string { return word })
}

func list[T any](elements []T, spell func(T) string) string {
	words := make([]string, len(elements))
	for i, element := range elements {
		words[i] = spell(element)
	}
	return "[" + strings.Join(words, ", ") + "]"
}

func formatFloat(x float64, bits int) string {
	switch {
	case math.IsNaN(x):
		return ".nan"
	case math.IsInf(x, 1):
		return ".inf"
	case math.IsInf(x, -1):
		return "-.inf"
	}
	return strconv.FormatFloat(x, 'g', -1, bits)
}

var (
	plainName    = regexp.MustCompile(`^[A-Za-z_/][\w./>+-]*$`)
	reservedName = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off)$`)
)

// quote spells any string so that YAML reads it back.
func quote(s string) string {
	switch {
	case !utf8.ValidString(s):
		return "!!binary " + base64.StdEncoding.EncodeToString([]byte(s))
	case plainName.MatchString(s) && !reservedName.MatchString(s):
		return s
	}
	return strconv.Quote(s)
}
