package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func relayout() family {
	return family{
		name: "relayout", op: reflect.TypeFor[task.Map](), suits: (*task.Task).Raw,
		fits:   func(p *Pipeline, s Stage) bool { return MapVectorizes(new(s.Compact()), s.Lanes) && p.add(s) },
		cycles: mapCost, portableCycles: portableCost(0), calls: compactCalls,
	}
}

func elementwise() family {
	f := relayout()
	f.name, f.suits, f.overwrites = "map", func(t *task.Task) bool { return !t.Raw() }, true
	return f
}

// MapVectorizes reports whether the generator can read a Map that is compact already.
func MapVectorizes(t *task.Task, lanes int) bool {
	_, transposes := Transposition(t)
	return transposes || vectorizes(t, 0, lanes)
}

// Transposition returns the axes along which a compact relayout's input and output each lie side
// by side, if they differ.
func Transposition(t *task.Task) (axes [2]int, ok bool) {
	for i, v := range []*task.View{&t.In[0], &t.Out} {
		axes[i] = v.LanesOrder()[task.C]
		if axes[i] == task.N && v.Shape[task.N] == 1 && v.Shape[task.H] == 1 {
			axes[i] = task.H // as good for one lane, and a routine cannot walk N
		}
		if !v.Adjacent(axes[i]) || axes[i] == task.N {
			return axes, false
		}
	}
	return axes, (t.Raw() || onlyConverts(t)) && axes[0] != axes[1]
}

// onlyConverts reports whether a Map does no more than change the floating-point type.
func onlyConverts(t *task.Task) bool {
	return len(t.Post) == 0 && t.In[0].DType.IsFloat() && t.Out.DType.IsFloat()
}

func mapCost(s *Stage) float64 {
	compact := s.Compact()
	axes, transposes := Transposition(&compact)
	if !transposes {
		return s.vectorsIn(&compact.Out) * (1 + (s.postInstructions()+s.conversions())/issueWidth)
	}
	shape := compact.Out.Shape
	for _, axis := range axes {
		shape[axis] = task.RoundUp(shape[axis], s.Lanes)
	}
	return float64(shape.Size()/s.Lanes) * (2.2 + 2*s.conversions())
}
