package schema

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// The types that the codec treats apart.
var (
	tensorType   = reflect.TypeFor[*graph.Tensor]()
	encodingType = reflect.TypeFor[graph.Encoding]()
	stepType     = reflect.TypeFor[opr.PostOp]()
	modeType     = reflect.TypeFor[opr.Mode]()
)

// encodingKeys are what a field of type graph.Encoding is spread over, whatever its name.
var encodingKeys = []string{"dtype", "scale", "zero_point"}

// attribute is a field of a struct, or of one embedded in it.
type attribute struct {
	key   string
	index []int
}

var attributeCache sync.Map // from reflect.Type to []attribute

func attributesOf(t reflect.Type) []attribute {
	if cached, ok := attributeCache.Load(t); ok {
		return cached.([]attribute)
	}
	var attributes []attribute
	for f := range t.Fields() {
		if !f.Anonymous || f.Type.Kind() != reflect.Struct || f.Type == encodingType {
			attributes = append(attributes, attribute{snakeCase(f.Name), f.Index})
			continue
		}
		for _, inner := range attributesOf(f.Type) {
			attributes = append(attributes, attribute{inner.key, slices.Concat(f.Index, inner.index)})
		}
	}
	attributeCache.Store(t, attributes)
	return attributes
}

// wordStart finds where a word begins within a name: OutputPad has one, as has RGBValue, and DType has none.
var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z]{2})([A-Z][a-z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}"))
}

// isText reports whether values of t spell themselves.
func isText(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// checkStruct refuses a struct that a file could not hold whole. Outer lists the types around it.
func checkStruct(t reflect.Type, taken []string, outer []reflect.Type) error {
	for _, a := range attributesOf(t) {
		f, keys := t.FieldByIndex(a.index), []string{a.key}
		if f.Type == encodingType {
			keys = encodingKeys
		}
		if !f.IsExported() {
			return fmt.Errorf("field %s is not exported, so it would be lost", f.Name)
		}
		for _, key := range keys {
			if slices.Contains(taken, key) {
				return fmt.Errorf("field %s needs the key %q, which is taken", f.Name, key)
			}
			taken = append(taken, key)
		}
		if err := checkType(f.Type, append(outer, t)); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return nil
}

func checkType(t reflect.Type, outer []reflect.Type) error {
	v := reflect.Zero(t)
	switch {
	case slices.Contains(outer, t) || t == tensorType || isText(t):
	case v.CanInt() || v.CanUint() || v.CanFloat() || t.Kind() == reflect.Bool || t.Kind() == reflect.String:
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return checkType(t.Elem(), append(outer, t))
	case t.Kind() == reflect.Struct:
		return checkStruct(t, nil, outer)
	default:
		return fmt.Errorf("a file cannot hold a %v", t)
	}
	return nil
}
