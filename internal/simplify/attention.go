package simplify

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

func attention(e *editor) {
	if e.options.Attention {
		e.sweep(readHeadsInPlace, findAttention)
	} else {
		e.sweep(expandAttention)
	}
}

// findAttention makes one node of softmax(Q K' * scale + masks) V, however it is spelled. It reads
// the heads where the projections wrote them, so the Transposes around it die.
//
//	MatMul(Softmax(MatMul(Transpose(q), Transpose(k))), Transpose(v))  =>  Transpose(Attention(q, k, v))
func findAttention(e *editor, n *graph.Node) {
	if !chain.Is[opr.MatMul](n) || !all(n.Inputs, isFloat32) || result(n).Shape.Size() == 0 || n.Inputs[0].Shape.Size() == 0 {
		return
	}
	m := attentionMatch{editor: e, op: opr.Attention{Scale: 1}, scores: n.Inputs[0].Shape}
	product, ok := m.matchScores(n.Inputs[0])
	if !ok || !m.isScores(result(product)) || !all(product.Inputs, isFloat32) || product.Inputs[0].Shape.Size() == 0 {
		return
	}
	matrices := m.scores[:len(m.scores)-2].Size()
	operands := []*graph.Value{product.Inputs[0], product.Inputs[1], n.Inputs[1]}
	for _, v := range operands {
		if v.Shape[:len(v.Shape)-2].Size() != matrices {
			return // it is broadcast
		}
	}
	if !result(n).Shape[:len(result(n).Shape)-2].Equal(m.scores[:len(m.scores)-2]) {
		return
	}
	m.op.Heads, m.op.Depth, m.op.ValueDepth = m.headsOf(operands[0]), lastExtent(operands[0].Shape), lastExtent(operands[2].Shape)
	if extent.AnyOpen(m.op.Heads, m.op.Depth, m.op.ValueDepth) {
		return
	}
	m.batch = extent.FloorDiv(matrices, m.op.Heads)
	inputs := lists.Of(len(operands), func(i int) *graph.Value { return m.tokens(i, operands[i]) })
	for _, mask := range slices.Backward(m.masks) {
		m.op.Replacing[len(inputs)-3] = mask.replaces
		inputs = append(inputs, m.shapedMask(mask))
	}
	y := e.add(n.Name+"/heads", m.op, inputs...)
	swapNames(n, y.Producer)
	y = e.transpose(e.reshape(y, m.batch, y.Shape[1], m.op.Heads, m.op.ValueDepth), 0, 2, 1, 3)
	e.set(n, opr.Reshape{Shape: result(n).Shape}, y)
}

// readHeadsInPlace has an Attention that the model gave as one node read a projection whole, rather than a part that is copied from it.
func readHeadsInPlace(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Attention)
	if !ok {
		return
	}
	m, inputs := attentionMatch{editor: e, op: op, batch: n.Inputs[0].Shape[0]}, slices.Clone(n.Inputs)
	for i, x := range inputs[:3] {
		_, depth := op.Head(i, 0)
		if x.Shape[2] != op.Heads*depth || op.HeadStrides[i] != 0 || x.Shape.Size() == 0 {
			continue
		}
		heads := e.transpose(e.reshape(x, m.batch, x.Shape[1], op.Heads, depth), 0, 2, 1, 3)
		if i == 1 {
			heads = e.transpose(heads, 0, 1, 3, 2)
		}
		w, _ := m.headView(heads, i == 1, m.batch, op.Heads)
		if _, _, _, ok := locateHeads(w); ok && larger(w.base.Shape.Size(), x.Shape.Size()) {
			inputs[i] = m.tokens(i, heads)
		}
	}
	e.set(n, m.op, inputs...)
}

type attentionMatch struct {
	*editor
	op opr.Attention
	// scores is the shape that the second product reads, and batch its matrices over the heads.
	scores formats.Shape
	batch  int
	masks  []attentionMask
	// scaled says that a scale has been met on the way back.
	scaled bool
}

// An attentionMask applies to scores of some shape. It is a value or a constant, or else a
// negative constant that takes the place of the scores where a test is hidden.
type attentionMask struct {
	scores           formats.Shape
	value            *graph.Value
	constant         *graph.Tensor
	test             *graph.Value
	hidden, replaces bool
}

func lastExtent(s formats.Shape) int { return s[len(s)-1] }

// isScores reports whether v has the queries and the keys as its last two axes.
func (m *attentionMatch) isScores(v *graph.Value) bool {
	return len(v.Shape) >= 2 && v.Shape.Size() == m.scores.Size() && v.Shape[len(v.Shape)-2:].Equal(m.scores[len(m.scores)-2:])
}

// matchScores follows the weights back to the first product. Nothing else may read what lies between.
func (m *attentionMatch) matchScores(v *graph.Value) (product *graph.Node, ok bool) {
	reads, normalized := 1, false
	for range maxMovers {
		n := v.Producer
		if n == nil || m.reads[v] != reads || !m.isScores(v) {
			break
		}
		reads = 1
		softmax, isSoftmax := chain.As[opr.Softmax](n)
		switch {
		case chain.Is[opr.Reshape](n):
			v = source(v)
		case !normalized && isSoftmax && !softmax.Log && softmax.Axis == len(v.Shape)-1:
			v, normalized = source(v), true
		case !normalized && m.zeroesNaN(n):
			v, reads, m.op.ZeroEmptyRows = n.Inputs[1], 3, true // the test reads it twice
		case normalized && chain.Is[opr.MatMul](n):
			return n, len(m.masks) <= opr.MaxAttentionMasks
		case normalized:
			if v, ok = m.matchStep(n); !ok {
				return nil, false
			}
		default:
			return nil, false
		}
	}
	return nil, false
}

// zeroesNaN recognizes Where(x == x, x, 0), which is how PyTorch's safe softmax is imported.
func (m *attentionMatch) zeroesNaN(n *graph.Node) bool {
	if !chain.Is[opr.Where](n) || !isNumber(n.Inputs[2], 0) || !m.sole(n.Inputs[0]) {
		return false
	}
	test, x := n.Inputs[0].Producer, n.Inputs[1]
	op, compares := chain.As[opr.Compare](test)
	return compares && op.Mode == opr.Equal && slices.Equal(test.Inputs, []*graph.Value{x, x})
}

// isNumber reports whether v is a constant that is x throughout.
func isNumber(v *graph.Value, x float64) bool {
	c, ok := chain.As[opr.Constant](v.Producer)
	return ok && all(c.Value.Float64s(), func(y float64) bool { return y == x })
}

// matchStep takes in a mask or a scale, and returns the scores before it. Masks come after scales.
func (m *attentionMatch) matchStep(n *graph.Node) (*graph.Value, bool) {
	mask := attentionMask{scores: result(n).Shape}
	if chain.Is[opr.Where](n) {
		scores, fill := n.Inputs[1], n.Inputs[2]
		if isConstant(scores) {
			scores, fill, mask.hidden = fill, scores, true
		}
		c, ok := chain.As[opr.Constant](fill.Producer)
		if !ok || m.scaled || !isFloat32(fill) || !all(floats(c.Value), func(y float32) bool { return y < 0 }) {
			return nil, false
		}
		mask.test, mask.constant, mask.replaces = n.Inputs[0], compact(c.Value), true
		m.masks = append(m.masks, mask)
		return scores, true
	}
	if k, ok := scaleOf(n); ok {
		m.op.Scale *= k
		m.scaled = true
		return n.Inputs[0], true
	}
	x, s, ok := singleStep(n)
	y, single := s.Scalar()
	if single && y == 0 && s.Mode == opr.Add { // no softmax can tell
		return x, true
	}
	mask.replaces = s.Mode == opr.Mask && !s.Reverse
	if !ok || s.Mode != opr.Add && !mask.replaces || m.scaled {
		return nil, false
	}
	if s.Y != nil && !mask.replaces && !comesFromProduct(x, 4) {
		x, s.Y = s.Y, x
	}
	mask.value, mask.constant = s.Y, s.Value
	m.masks = append(m.masks, mask)
	return x, true
}

// comesFromProduct tells the scores from a mask of their shape.
func comesFromProduct(v *graph.Value, depth int) bool {
	n := v.Producer
	passes := chain.Is[opr.Reshape](n) || chain.Is[opr.Elemwise](n) || chain.Is[opr.Where](n)
	return chain.Is[opr.MatMul](n) || depth > 0 && passes && slices.ContainsFunc(n.Inputs, func(x *graph.Value) bool { return comesFromProduct(x, depth-1) })
}

// scaleOf returns the number that n multiplies by, if that is all it does.
func scaleOf(n *graph.Node) (float32, bool) {
	_, s, ok := singleStep(n)
	k, scales := s.Factor()
	return float32(k), ok && scales && isModerate(float32(k)) && isModerate(float32(1/k))
}

// headsOf returns how many of the matrices are heads. Where the batch and the heads are one axis,
// they are heads if the queries then lie in place.
func (m *attentionMatch) headsOf(queries *graph.Value) int {
	rank := len(m.scores)
	if rank > 3 {
		return m.scores[rank-3]
	}
	matrices := m.scores[:rank-2].Size()
	w, _ := m.headView(queries, false, 1, matrices)
	if _, _, _, ok := locateHeads(w); ok && !extent.IsOpen(matrices) {
		return matrices
	}
	return 1
}

// headView returns an operand as batch x heads x tokens x depth, and the scale that it left behind.
// Its base is nil if strides cannot describe it so.
func (m *attentionMatch) headView(v *graph.Value, transposed bool, batch, heads int) (w stridedView, scale float32) {
	var scalings []*graph.Node
	w = viewOf(v, maxMovers, func(n *graph.Node) bool {
		_, ok := scaleOf(n)
		if ok {
			scalings = append(scalings, n)
		}
		return ok
	})
	// Those from the base upwards have been applied to it already.
	scale = 1
	for x := v; x != w.base; x = source(x) {
		if slices.Contains(scalings, x.Producer) {
			k, _ := scaleOf(x.Producer)
			scale *= k
		}
	}
	w, ok := w.reshaped(batch, heads, v.Shape[len(v.Shape)-2], lastExtent(v.Shape))
	if !ok {
		return stridedView{}, 1
	}
	if transposed {
		w = w.permuted(0, 1, 3, 2)
	}
	return w, scale
}

// locateHeads finds a view's heads among the channels of its base, taken as batch x tokens x channels
// or, if channelsFirst, as batch x channels x tokens.
func locateHeads(w stridedView) (offset, stride int, channelsFirst, ok bool) {
	if w.base == nil || !extent.Divides(extent.Mul(w.shape[0], w.shape[2]), w.base.Shape.Size()) {
		return 0, 0, false, false
	}
	batch, heads, tokens, depth := w.shape[0], w.shape[1], w.shape[2], w.shape[3]
	channels := extent.FloorDiv(w.base.Shape.Size(), extent.Mul(batch, tokens))
	for _, step := range [][2]int{{channels, 1}, {1, tokens}} {
		token, channel := step[0], step[1]
		offset, stride = extent.FloorDiv(w.offset, channel), depth
		if heads > 1 {
			stride = extent.FloorDiv(w.strides[1], channel)
		}
		even := w.hasStrides(extent.Mul(tokens, channels), extent.Mul(stride, channel), token, channel) && extent.Divides(channel, w.offset)
		if even && !extent.AnyOpen(offset, stride, heads, channels) && stride > 0 && offset+(heads-1)*stride+depth <= channels {
			return offset, stride, channel > 1, true
		}
	}
	return 0, 0, false, false
}

// tokens returns input i of the Attention, and notes where its heads are.
func (m *attentionMatch) tokens(i int, v *graph.Value) *graph.Value {
	w, scale := m.headView(v, i == 1, m.batch, m.op.Heads)
	offset, stride, channelsFirst, ok := locateHeads(w)
	if !ok || i == 2 && scale != 1 {
		x, perm := m.reshape(v, m.batch, m.op.Heads, v.Shape[len(v.Shape)-2], lastExtent(v.Shape)), []int{0, 2, 1, 3}
		if i == 1 {
			perm = []int{0, 3, 1, 2}
		}
		x = m.transpose(x, perm...)
		return m.reshape(x, m.batch, x.Shape[1], x.Shape[2:].Size())
	}
	m.op.Offsets[i], m.op.HeadStrides[i] = offset, stride
	m.op.Scale *= scale
	x, tokens := w.base, w.shape[2]
	channels := extent.FloorDiv(x.Shape.Size(), extent.Mul(m.batch, tokens))
	if channelsFirst { // an image in NHWC needs no copy for this
		if len(x.Shape) != 4 || x.Shape[formats.N] != m.batch || x.Shape[formats.C] != channels {
			x = m.reshape(x, m.batch, channels, 1, tokens)
		}
		x = m.transpose(x, 0, 2, 3, 1)
	}
	return m.reshape(x, m.batch, tokens, channels)
}

// shapedMask returns a mask that broadcasts to batch x heads x queries x keys.
func (m *attentionMatch) shapedMask(mask attentionMask) *graph.Value {
	constant := func(t *graph.Tensor) *graph.Value { return m.add("mask", opr.Constant{Value: t}) }
	v := mask.value
	switch {
	case mask.test != nil && mask.hidden:
		v = m.add("mask", opr.Where{}, mask.test, constant(mask.constant), constant(scalar(0)))
	case mask.test != nil:
		v = m.add("mask", opr.Where{}, mask.test, constant(scalar(0)), constant(mask.constant))
	case mask.constant != nil:
		v = constant(mask.constant)
	}
	whole := slices.Concat(formats.Shape{m.batch, m.op.Heads}, m.scores[len(m.scores)-2:])
	shape, ok := regrouped(raised(v.Shape, len(mask.scores)), mask.scores, whole)
	if !ok {
		v, shape = m.add(v.Name+"/spread", opr.Broadcast{Shape: mask.scores}, v), whole
	}
	return m.reshape(v, shape...)
}

// expandAttention spells an Attention out, for a target that has no kernel for it.
func expandAttention(e *editor, n *graph.Node) {
	a, ok := n.Op.(opr.Attention)
	if !ok {
		return
	}
	heads := func(i int, perm ...int) *graph.Value {
		x, pick := n.Inputs[i], opr.Gather{Axis: 2}
		for head := range a.Heads {
			first, depth := a.Head(i, head)
			for channel := range depth {
				pick.Indices = append(pick.Indices, first+channel)
			}
		}
		x = e.add(n.Name+"/channels", pick, x)
		return e.transpose(e.reshape(x, x.Shape[0], x.Shape[1], a.Heads, x.Shape[2]/a.Heads), perm...)
	}
	scores := chain.New(e.add(n.Name+"/product", opr.MatMul{}, heads(0, 0, 2, 1, 3), heads(1, 0, 2, 3, 1)), chain.WithScalar(opr.Mul, a.Scale))
	if a.Softcap != 0 {
		scores = scores.Then(chain.WithScalar(opr.Div, a.Softcap), chain.Unary(opr.Tanh), chain.WithScalar(opr.Mul, a.Softcap))
	}
	for i, mask := range n.Inputs[3:] {
		scores = scores.Then(chain.WithInput(a.MaskMode(i), mask))
	}
	weights := e.addChain(n.Name+"/scores", opr.Elemwise{}, scores)
	if a.Causal {
		weights = e.causal(n.Name, weights)
	}
	if a.ZeroMaskedRows {
		weights = e.maskedSoftmax(n.Name, weights)
	} else {
		weights = e.add(n.Name+"/weights", opr.Softmax{Axis: 3}, weights)
	}
	if a.ZeroEmptyRows {
		number := e.add(n.Name+"/number", opr.Compare{Mode: opr.Equal}, weights, weights)
		weights = e.add(n.Name+"/safe", opr.Where{}, number, weights, e.add(n.Name+"/zero", opr.Constant{Value: scalar(0)}))
	}
	y := e.add(n.Name+"/mixed", opr.MatMul{}, weights, heads(2, 0, 2, 1, 3))
	e.set(n, opr.Reshape{Shape: result(n).Shape}, e.transpose(y, 0, 2, 1, 3))
}

// causal replaces with -Inf the score of each key after its query. The chain makes the mask as it goes, so none is stored.
func (e *editor) causal(stem string, scores *graph.Value) *graph.Value {
	positions := func(first float32, shape ...int) *graph.Tensor {
		return graph.TensorOf(lists.Of(formats.Shape(shape).Size(), func(i int) float32 { return first + float32(i) }), shape...)
	}
	var lead chain.Chain
	if scores.Shape[2:].IsOpen() {
		counted := func(name string, shape ...int) *graph.Value {
			counts := e.add(stem+name+"/counts", opr.Iota{Size: formats.Shape(shape).Size()})
			return e.reshape(e.add(stem+name, opr.Cast{}, counts), shape...)
		}
		lead = chain.New(counted("/queries", 1, 1, scores.Shape[2], 1), chain.WithScalar(opr.Add, 0.5), chain.WithInput(opr.Sub, counted("/keys", 1, 1, 1, scores.Shape[3])))
	} else {
		queries := e.add(stem+"/queries", opr.Constant{Value: positions(0.5, 1, 1, scores.Shape[2], 1)})
		lead = chain.New(queries, chain.WithValue(opr.Sub, positions(0, 1, 1, 1, scores.Shape[3])))
	}
	masking := chain.WithInput(opr.Mask, scores)
	masking.Reverse = true
	return e.addChain(stem+"/causal", opr.Elemwise{}, lead.Then(chain.WithScalar(opr.Mul, infinity), masking))
}

// maskedSoftmax is a softmax along the keys that gives zeros where all the scores are -Inf. Any other row sums to at least 1.
func (e *editor) maskedSoftmax(stem string, scores *graph.Value) *graph.Value {
	atLeast := func(name string, mode opr.Reduction, x *graph.Value, least float32) *graph.Value {
		rows := e.add(stem+name, opr.Reduce{Mode: mode, Axes: []int{3}}, x)
		return e.addChain(stem+name+"/bounded", opr.Elemwise{}, chain.New(rows, chain.Clamp(least, infinity)))
	}
	peak := atLeast("/peak", opr.ReduceMax, scores, -math.MaxFloat32)
	powers := e.addChain(stem+"/powers", opr.Elemwise{}, chain.New(scores, []chain.Step{chain.WithInput(opr.Sub, peak), chain.Unary(opr.Exp)}...))
	return e.add(stem+"/weights", opr.ElemwiseOf(opr.Div), powers, atLeast("/total", opr.ReduceSum, powers, 1))
}
