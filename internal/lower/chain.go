package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// draft is a task whose operands may still have more than four axes.
type draft struct {
	source, out Operand
	// others are the inputs after the first. Few tasks have any, and a plan prices dozens for each node.
	others []Operand
	post   []task.PostOp
}

// chained starts a task that reads source, and then takes post-ops through the node's inputs.
func chained(source Operand, steps []opr.PostOp, in []Operand, out Operand) draft {
	d := draft{source: source, out: out, post: make([]task.PostOp, 0, len(steps))}
	for _, p := range steps {
		step := task.PostOp{Func: string(p.Mode), Reverse: p.Reverse, Alpha: p.Alpha, Beta: p.Beta}
		low, high, clamps := p.Bounds()
		if clamps {
			step = task.PostOp{Func: string(opr.Clip), Alpha: low, Beta: high}
		}
		switch {
		case p.Value != nil && p.Value.Shape.Size() == 1:
			step.Alpha = graph.Elements[float32](p.Value)[0]
		case p.Value != nil:
			step.Operand = d.add(Operand{Layout: p.Value.Layout(), Data: p.Value.Data}.stretched(out.Shape))
		case p.Extend:
			step.Operand = d.add(in[p.Input])
		case p.Input != 0:
			step.Operand = d.add(in[p.Input].stretched(out.Shape))
		}
		d.post = append(d.post, step)
	}
	return d
}

func (d *draft) add(o Operand) int {
	d.others = append(d.others, o)
	return len(d.others)
}

// quantize ends the chain in steps of the output's scale, if it has one.
func (d draft) quantize() draft {
	return d.quantizeBy(task.PostOp{Func: string(opr.Div), Alpha: d.out.Scale})
}

// quantizeBy is quantize with a step that stands for the division.
func (d draft) quantizeBy(division task.PostOp) draft {
	last := len(d.post) - 1
	switch {
	case !d.out.IsQuantized():
	case last >= 0 && d.post[last] == task.PostOp{Func: string(opr.Mul), Alpha: d.out.Scale}:
		d.post = d.post[:last]
	default:
		d.post = append(d.post, division)
	}
	return d
}

// fit brings operands of the output's rank down to four axes. See the function of that name.
func (d *draft) fit(marks []bool) ([4]bool, bool) {
	all := append([]Operand{d.source, d.out}, d.others...)
	fitted, ok := fit(all, marks)
	d.source, d.out, d.others = all[0], all[1], all[2:]
	return fitted, ok
}

// task returns false if an operand has too many axes, or a type that arithmetic cannot take.
func (d draft) task(op task.Op) (task.Task, bool) {
	unfit := func(o Operand) bool { return len(o.Shape) > 4 || !numeric(o.DType) }
	if unfit(d.source) || unfit(d.out) || slices.ContainsFunc(d.others, unfit) {
		return task.Task{}, false
	}
	t := task.Task{Op: op, In: make([]task.View, 1+len(d.others)), Out: d.out.view(), Post: d.post}
	t.In[0] = d.source.view()
	for i, o := range d.others {
		t.In[1+i] = o.view()
	}
	return t, true
}

// numeric reports whether the kernels can read and write a type as float32.
func numeric(d formats.DType) bool { return d.InFloat32() || d.IsByte() }
