package dispatch

import (
	"reflect"

	"github.com/layoutopt/layoutopt/graph"
)

// dropWeights leaves the operators that kernels run with only the types of their weights.
// The program must have the graph to itself.
func (p *Program) dropWeights() {
	for _, n := range p.graph.AllNodes() {
		if !isInterpreted(n) || len(n.Inputs) == 0 {
			n.Op = withoutWeights(reflect.ValueOf(n.Op)).Interface().(graph.Op)
		}
	}
}

// pack packs the weights that were left for later.
func (p *Program) pack() {
	p.cpu.Pack()
	for _, b := range p.bodies {
		b.pack()
	}
}

// withoutWeights returns a copy of an operator, or of a part of one, whose tensors have no elements, but for single numbers.
func withoutWeights(v reflect.Value) reflect.Value {
	if t, ok := reflect.TypeAssert[*graph.Tensor](v); ok && t != nil && t.Shape.Size() > 1 {
		return reflect.ValueOf(&graph.Tensor{Type: t.Type})
	}
	switch {
	case v.Kind() == reflect.Struct:
		bare := reflect.New(v.Type()).Elem()
		bare.Set(v)
		for i := range v.NumField() {
			if bare.Field(i).CanSet() {
				bare.Field(i).Set(withoutWeights(v.Field(i)))
			}
		}
		return bare
	case v.Kind() == reflect.Slice && v.Len() > 0 && (v.Index(0).Kind() == reflect.Struct || v.Index(0).Kind() == reflect.Pointer):
		bare := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		for i := range v.Len() {
			bare.Index(i).Set(withoutWeights(v.Index(i)))
		}
		return bare
	}
	return v
}
