package onnx

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// term is an operand of an Einsum, with a label for each axis. The axes under an ellipsis get digits, counted from the back.
type term struct {
	*value
	labels string
}

const ellipsisLabels = "76543210"

// einsum contracts its operands from the left, each pair by Transposes and one product.
func einsum(c *call) *value {
	equation := strings.Join(strings.Fields(c.stringAttr("equation", "")), "")
	left, right, explicit := strings.Cut(equation, "->")
	subscripts := strings.Split(left, ",")
	wantLength("the equation's list of operands", subscripts, len(c.inputs))
	terms, hidden, all := make([]term, len(subscripts)), 0, ""
	for i, subscript := range subscripts {
		x := c.input(i)
		under := 0
		if strings.Contains(subscript, "...") {
			under = max(len(x.Shape)-len(subscript)+len("..."), 0)
		}
		terms[i], hidden = term{x, labelsOf(subscript, under)}, max(hidden, under)
		all += terms[i].labels
		if len(terms[i].labels) != len(x.Shape) {
			bail.Errorf("subscripts %q do not fit %v", subscript, x.Shape)
		}
	}
	if !explicit {
		once := filter(left, func(label rune) bool { return isLetter(label) && strings.Count(left, string(label)) == 1 })
		right = "..." + string(slices.Sorted(slices.Values([]rune(once))))
	}
	output := labelsOf(right, hidden)
	if filter(output, func(label rune) bool {
		return strings.Count(output, string(label)) > 1 || !strings.ContainsRune(all, label)
	}) != "" {
		bail.Errorf("the result's subscripts %q repeat a label, or have one that no operand has", right)
	}
	y := c.diagonals(terms[0])
	for i := 1; i < len(terms); i++ {
		needed := []string{output}
		for _, later := range terms[i+1:] {
			needed = append(needed, later.labels)
		}
		y = c.contract(y, c.diagonals(terms[i]), strings.Join(needed, ""))
	}
	return c.arrange(c.sumOut(y, output), output).value
}

func isLetter(label rune) bool { return label >= 'a' && label <= 'z' || label >= 'A' && label <= 'Z' }

// labelsOf spells out an ellipsis that stands for so many axes.
func labelsOf(subscripts string, hidden int) string {
	before, after, found := strings.Cut(subscripts, "...")
	if strings.ContainsFunc(before+after, func(label rune) bool { return !isLetter(label) }) {
		bail.Errorf("subscripts %q are not letters and one ellipsis at most", subscripts)
	}
	if !found {
		return before
	}
	return before + ellipsisLabels[len(ellipsisLabels)-hidden:] + after
}

func filter(labels string, keep func(rune) bool) string {
	return string(slices.DeleteFunc([]rune(labels), func(label rune) bool { return !keep(label) }))
}

func among(labels string) func(rune) bool {
	return func(label rune) bool { return strings.ContainsRune(labels, label) }
}

func notAmong(labels string) func(rune) bool {
	return func(label rune) bool { return !strings.ContainsRune(labels, label) }
}

func (t term) extents(labels string) formats.Shape {
	return lists.Pick(t.Shape, t.axes(labels))
}

func (t term) axes(labels string) []int {
	return lists.Map([]rune(labels), func(label rune) int { return strings.IndexRune(t.labels, label) })
}

// arrange puts t's axes in the order of labels.
func (b *builder) arrange(t term, labels string) term {
	if labels == t.labels {
		return t
	}
	return term{b.transpose(t.value, t.axes(labels)...), labels}
}

// diagonals leaves one axis for each label that t repeats.
func (b *builder) diagonals(t term) term {
	for second, label := range t.labels {
		first := strings.IndexRune(t.labels, label)
		if first == second {
			continue
		}
		n, both := t.Shape[first], []int{first, second}
		wantFixed(n)
		if t.Shape[second] != n {
			bail.Errorf("label %c stands for axes of %d and %d", label, n, t.Shape[second])
		}
		x := b.transpose(t.value, append(without(span(0, len(t.Shape)), both), both...)...)
		x = b.reshape(x, append(without(t.Shape, both), times(n, n))...)
		last := len(x.Shape) - 1
		diagonal := opr.Slice{Start: make([]int, last+1), Step: append(ones(last), n+1), Size: append(without(t.Shape, both), n)}
		return b.diagonals(term{b.apply(diagonal, x), t.labels[:first] + t.labels[first+1:second] + t.labels[second+1:] + string(label)})
	}
	return t
}

// sumOut sums over the axes whose labels are not needed.
func (b *builder) sumOut(t term, needed string) term {
	var axes []int
	for axis, label := range t.labels {
		if !strings.ContainsRune(needed, label) {
			axes = append(axes, axis)
		}
	}
	return term{b.reshape(b.reduce(opr.ReduceSum, t.value, axes), without(t.Shape, axes)...), filter(t.labels, among(needed))}
}

// dropStretched removes the axes of t that only broadcast against the other term's.
func (b *builder) dropStretched(t, other term) term {
	labels := filter(t.labels, func(label rune) bool {
		return !among(other.labels)(label) || t.extents(string(label))[0] != 1 || other.extents(string(label))[0] == 1
	})
	return term{b.reshape(t.value, t.extents(labels)...), labels}
}

// contract multiplies two terms, and sums over the labels that are not needed.
func (b *builder) contract(x, y term, needed string) term {
	x, y = b.dropStretched(x, y), b.dropStretched(y, x)
	x, y = b.sumOut(x, needed+y.labels), b.sumOut(y, needed+x.labels)
	common := filter(x.labels, among(y.labels))
	if !x.extents(common).Equal(y.extents(common)) {
		bail.Errorf("labels %s stand for %v in one operand and %v in another", common, x.extents(common), y.extents(common))
	}
	batch, summed := filter(common, among(needed)), filter(common, notAmong(needed))
	rows, columns := filter(x.labels, notAmong(common)), filter(y.labels, notAmong(common))
	matrices := func(t term, down, across string) *value {
		shape := formats.Shape{t.extents(batch).Size(), t.extents(down).Size(), t.extents(across).Size()}
		if shape[0] == 1 {
			shape = shape[1:]
		}
		return b.reshape(b.arrange(t, batch+down+across).value, shape...)
	}
	var z *value
	left, right := matrices(x, rows, summed), matrices(y, summed, columns)
	if summed == "" {
		z = b.binary(opr.Mul, left, right)
	} else {
		z = b.apply(opr.MatMul{}, left, right)
	}
	return term{b.reshape(z, slices.Concat(x.extents(batch+rows), y.extents(columns))...), batch + rows + columns}
}
