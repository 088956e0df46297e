package schema

import (
	"slices"

	"github.com/layoutopt/layoutopt/opr"
)

// defaultStep is what a step is when only its mode is given. A second operand is the node's second input.
func defaultStep(m opr.Mode, hasValue bool) opr.PostOp {
	p := opr.Activation(m)
	if m.IsBinary() && !hasValue {
		p.Input = 1
	}
	return p
}

// step reads a post-op: its mode, or a mapping of its fields.
func (r *reader) step(it *item) opr.PostOp {
	if it.kind == scalar {
		return defaultStep(parseMode(it), false)
	}
	inner := r.inner(it)
	p := inner.stepFields()
	inner.finish()
	return p
}

func (r *reader) stepFields() opr.PostOp {
	var p opr.PostOp
	r.require("mode")
	r.read("mode", func(it *item) {
		p = defaultStep(parseMode(it), r.peek("value") != nil || !r.nested && r.tensors[r.node+".value"] != nil)
	})
	into(r, &p)
	return p
}

// chain completes an operator's post-ops. A second input that they leave unread is a residual,
// which is added first, and the activation comes last.
func (r *reader) chain(steps []opr.PostOp) []opr.PostOp {
	r.read("activation", func(it *item) {
		if it.kind != scalar || it.word() != "none" {
			steps = append(slices.Clip(steps), r.step(it))
		}
	})
	if len(r.inputs) == 2 && !slices.ContainsFunc(steps, func(p opr.PostOp) bool { return p.Input == 1 }) {
		steps = slices.Concat([]opr.PostOp{defaultStep(opr.Add, false)}, steps)
	}
	return steps
}

func (w *writer) step(p opr.PostOp) string {
	if p == defaultStep(p.Mode, false) {
		return quote(string(p.Mode))
	}
	inner := w.inner()
	inner.stepFields(p)
	return inner.String()
}

func (w *writer) stepFields(p opr.PostOp) {
	w.put("mode", quote(string(p.Mode)))
	if p.Value != nil {
		w.put("value", w.weights.operand(p.Value, w.node.Name))
	}
	defaults := defaultStep(p.Mode, p.Value != nil)
	if p.Input == defaults.Input {
		w.omit("input")
	}
	from(w, p, defaults)
}

// chain writes a residual and an activation, or either, the short way. Other steps are left to their field.
func (w *writer) chain(steps []opr.PostOp) {
	if len(steps) > 0 && steps[0] == defaultStep(opr.Add, false) {
		steps = steps[1:]
	}
	if len(steps) > 1 || len(steps) == 1 && steps[0].Mode.IsBinary() {
		return
	}
	w.omit("post")
	if len(steps) == 1 {
		w.put("activation", w.step(steps[0]))
	}
}
