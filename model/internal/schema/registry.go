package schema

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/opr"
)

// operator says how one kind of node is read and written.
type operator struct {
	// defaults holds the value of each attribute that a node leaves out.
	defaults graph.Op
	read     func(*reader) graph.Op
	write    func(*writer, graph.Op)
}

// plain returns the operator whose keys are just its fields.
func plain(defaults graph.Op) *operator {
	return &operator{
		defaults: defaults,
		read: func(r *reader) graph.Op {
			op := reflect.New(reflect.TypeOf(defaults)).Elem()
			op.Set(reflect.ValueOf(defaults))
			r.fields(op)
			return op.Interface().(graph.Op)
		},
		write: func(w *writer, op graph.Op) { w.fields(reflect.ValueOf(op), reflect.ValueOf(defaults)) },
	}
}

// operators holds the known kinds, by their names in lower case.
type operators struct {
	mutex sync.RWMutex
	kinds map[string]*operator
}

var registry = &operators{kinds: map[string]*operator{}}

func init() { // reading a body needs the registry, so an initializer cannot do this
	for _, defaults := range append(opr.All(), onnx.Tail{}) {
		o := plain(defaults)
		for _, apply := range shorthands {
			apply(o)
		}
		registry.kinds[strings.ToLower(defaults.Kind())] = o
	}
}

// Register adds a kind of operator, given by a struct that holds its defaults.
func Register(defaults graph.Op) error {
	t := reflect.TypeOf(defaults)
	if t == nil || t.Kind() != reflect.Struct {
		return fmt.Errorf("cannot register %v: an operator must be a struct", t)
	}
	if err := checkStruct(t, slices.Concat(wiringKeys, planKeys), nil); err != nil {
		return fmt.Errorf("cannot register %s: %w", defaults.Kind(), err)
	}
	registry.mutex.Lock()
	defer registry.mutex.Unlock()
	name := strings.ToLower(defaults.Kind())
	if registry.kinds[name] != nil {
		return fmt.Errorf("cannot register %s: the name is taken", defaults.Kind())
	}
	registry.kinds[name] = plain(defaults)
	return nil
}

func (all *operators) named(kind string) (*operator, error) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	o := all.kinds[strings.ToLower(strings.TrimSpace(kind))]
	if o != nil {
		return o, nil
	}
	known := lists.Map(slices.Sorted(maps.Keys(all.kinds)), func(name string) string { return all.kinds[name].defaults.Kind() })
	return nil, suggest.Unknown("operator", kind, known)
}

func (all *operators) of(op graph.Op) (*operator, error) {
	kind := op.Kind()
	if _, ok := op.(opr.Opaque); ok {
		kind = opr.Opaque{}.Kind()
	}
	o, err := all.named(kind)
	if err != nil || reflect.TypeOf(o.defaults) != reflect.TypeOf(op) {
		return nil, fmt.Errorf("its type %T is not registered", op)
	}
	return o, nil
}
