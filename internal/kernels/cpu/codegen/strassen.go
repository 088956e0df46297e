package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// One level of Strassen's algorithm, in Winograd's form, for a 1x1 convolution C = A x B. The halves
// are the even and the odd pixels of an image, those of the input channels, and each two panels of
// output channels. The sums of B's quarters are taken once, and those of the products in the GEMMs' epilogues.
//
//	for each cache block of MC pairs of pixels
//		S1 = A21 + A22, S2 = S1 - A11, S3 = A11 - A21, S4 = A12 - S2
//		for each two panels
//			U   = A11 x B11
//			C11 = A12 x B21 + U
//			U   = S2 x (B22 - B12 + B11) + U
//			V   = S1 x (B12 - B11)
//			C12 = S4 x B22 + U + V
//			U   = S3 x (B22 - B12) + U, C22 = U + V
//			C21 = A22 x (B21 - B22 + B12 - B11) + U

// A matrix is a quarter of the input or the output, or one in scratch.
type matrix int

const (
	a11 matrix = iota
	a12
	a22
	s1
	s2
	s3
	s4
	partialU
	partialV
	c11
	c12
	c21
	c22
	matrices
)

// strassenProduct is one line of the loop nest.
type strassenProduct struct {
	in matrix
	// weights has the factors of B11, B12, B21 and B22.
	weights [4]float32
	// bias is 1 or 2 for that of the first or the second panel.
	bias int
	// post has the operands 1 for U and 2 for V.
	post []task.PostOp
	out  matrix
}

var (
	addU, keepU, addV = task.PostOp{Func: "add", Operand: 1}, task.PostOp{Func: keep, Operand: 1}, task.PostOp{Func: "add", Operand: 2}

	strassenProducts = [catalog.StrassenProducts]strassenProduct{
		{a11, [4]float32{1, 0, 0, 0}, 0, nil, partialU},
		{a12, [4]float32{0, 0, 1, 0}, 1, []task.PostOp{addU}, c11},
		{s2, [4]float32{1, -1, 0, 1}, 0, []task.PostOp{addU}, partialU},
		{s1, [4]float32{-1, 1, 0, 0}, 2, nil, partialV},
		{s4, [4]float32{0, 0, 0, 1}, 0, []task.PostOp{addU, addV}, c12},
		{s3, [4]float32{0, -1, 0, 1}, 0, []task.PostOp{addU, keepU, addV}, c22},
		{a22, [4]float32{-1, 1, 1, -1}, 1, []task.PostOp{addU}, c21},
	}
)

// partials returns how many of U and V the product reads.
func (p *strassenProduct) partials() (n int) {
	for _, step := range p.post {
		n = max(n, step.Operand)
	}
	return n
}

// strassen is a convolution whose summed weights have their place.
type strassen struct {
	*Builder
	*stage
	sums     *stage
	products [catalog.StrassenProducts]*stage
	// panel is the layout of each product's weights, which follow each other from offset on.
	panel  *panels
	offset int
}

func newStrassen(b *Builder, s *stage) func(task.Task) {
	op, width := s.Op.(task.Conv), s.NR*s.Lanes
	m := &strassen{Builder: b, stage: s, sums: b.innerStage(s)}
	s.limitsOwnCalls = true
	s.alignChannels(2 * width)
	for i, p := range strassenProducts {
		post := slices.Clone(p.post)
		for _, step := range s.Post {
			if step.Operand != 0 {
				step.Operand += p.partials()
			}
			if p.out >= c11 {
				post = append(post, step)
			}
		}
		m.products[i] = b.innerStage(s, post...)
	}
	m.panel = s.newPanels(panels{kernel: [2]int{1, 1}, biased: true}, &s.In[0], width, readsAll(op.Inputs/2))
	bytes := task.CeilDiv(op.Outputs, 2*width) * len(m.products) * m.panel.bytes
	m.offset = b.reserveFilter(s, &op.Filter, []any{s.Family, m.panel}, bytes, func(dst []byte) { m.pack(raw.Slice[float32](dst), &op.Filter) })
	return func(tile task.Task) {
		if merged, ok := tile.Merged(axisH, axisW); ok {
			tile = merged
		}
		images(tile, m.emit)
	}
}

func (m *strassen) pack(dst []float32, f *task.Filter) {
	weights, depth, width, floats := raw.Slice[float32](f.Weights), f.Inputs/2, m.panel.width, m.panel.bytes/4
	for chunk, channels := range (span{To: f.Outputs}).Chunks(2 * width) {
		for lane := range channels.Len() / 2 {
			outputs := [2]int{channels.From + lane, channels.From + channels.Len()/2 + lane}
			first, second := weights[f.WeightAt(outputs[0], 0, 0, 0):][:f.Inputs], weights[f.WeightAt(outputs[1], 0, 0, 0):][:f.Inputs]
			for i := range strassenProducts {
				p, column := &strassenProducts[i], dst[(chunk*len(strassenProducts)+i)*floats+lane:]
				if p.bias > 0 {
					raw.Slice[uint32](raw.Bytes(column))[0] = f.BiasBits(outputs[p.bias-1])
				}
				for k := range depth {
					column[(k+1)*width] = p.weights[0]*first[k] + p.weights[1]*second[k] + p.weights[2]*first[depth+k] + p.weights[3]*second[depth+k]
				}
			}
		}
	}
}

// everyOther returns the even (0) or the odd (1) pixels of a view.
func everyOther(v task.View, parity int) task.View {
	v.Offset += v.At(index{axisW: parity})
	v.Shape[axisW], v.Strides[axisW] = (v.Shape[axisW]+1-parity)/2, 2*v.Strides[axisW]
	return v
}

func (m *strassen) emit(image task.Task) {
	for i, box := range m.cacheBlocks(everyOther(image.Out, 0).Shape) {
		box[axisW] = span{From: 2 * box[axisW].From, To: 2 * box[axisW].To}.Within(image.Out.Shape[axisW])
		// Weights that the last block left in L2 need no prefetching.
		m.emitBlock(image.Tile(box), i == 0 || m.WeightBytes() > m.Caches.L2/2)
	}
}

func (m *strassen) emitBlock(block task.Task, cold bool) {
	top := m.scratchTop
	defer func() { m.scratchTop = top }()
	in, pairs := block.In[0], everyOther(block.Out, 0).Shape
	inScratch := func(channels int) task.View {
		v := task.View{Shape: pairs, Strides: index{axisC: 1, axisW: task.Unaliased(channels, 4)}, Block: 1, Buffer: scratch}
		v.Shape[axisC], v.Strides[axisH] = channels, pairs[axisW]*v.Strides[axisW]
		v.Offset = m.allocScratch(v.Span())
		m.scratchTop += task.RoundUp(v.Span(), raw.CacheLine)
		return v
	}
	channels := func(v task.View, from, n int) task.View {
		return v.Tile(task.Whole(v.Shape).With(axisC, span{From: from, To: from + n}))
	}
	var views [matrices]task.View
	depth := in.Shape[axisC] / 2
	views[a11], views[a12] = channels(everyOther(in, 0), 0, depth), channels(everyOther(in, 0), depth, depth)
	views[a22] = channels(everyOther(in, 1), depth, depth)
	sums := inScratch(4 * depth)
	for i := range 4 {
		views[s1+matrix(i)] = channels(sums, i*depth, depth)
	}
	m.callSums(in, sums)
	views[partialU], views[partialV] = inScratch(m.panel.width), inScratch(m.panel.width)

	whole := task.Whole(block.Out.Shape)
	for _, chunk := range whole[axisC].Chunks(2 * m.panel.width) {
		halves := chunk.Split(2, 1)
		weights := m.offset + (block.Origin[axisC]+chunk.From)/(2*m.panel.width)*len(m.products)*m.panel.bytes
		for i := range strassenProducts {
			p, quarter := &strassenProducts[i], max(int(strassenProducts[i].out-c11), 0)
			part := block.Tile(whole.With(axisC, halves[quarter%2])).Change(1, func(v *task.View) { *v = everyOther(*v, quarter/2) })
			// A last pixel with no partner has a row only in the products that lead to the even pixels.
			fitted := func(v task.View, channels int) task.View {
				v.Shape[axisC], v.Shape[axisW] = channels, part.Out.Shape[axisW]
				return v
			}
			t := task.Task{Op: task.Conv{}, In: []task.View{fitted(views[p.in], depth)}, Out: part.Out, Post: m.products[i].Post}
			for _, partial := range views[partialU:][:p.partials()] {
				t.In = append(t.In, fitted(partial, halves[0].Len()))
			}
			if p.out < c11 {
				t.Out = fitted(views[p.out], halves[0].Len())
			} else {
				t.In = append(t.In, part.In[1:]...)
			}
			if t.Out.Shape.Size() > 0 {
				m.callGEMM(m.products[i], m.panel, &t, task.Point, address{constants, weights + i*m.panel.bytes}, cold)
			}
		}
	}
}

// callSums appends the call that puts S1 to S4 side by side. A last pixel is paired with zeros.
func (m *strassen) callSums(from, to task.View) {
	var f frame
	in, out := f.bind(from), f.bind(to)
	depth := in.Shape[axisC] / 2
	m.call(m.sums, &f, func(r *routine) {
		order := []int{axisH, axisW, axisC}
		if in.Block > 1 {
			order = []int{axisH, axisC, axisW}
		}
		pair := func(at index) index { return index{0, at[axisC], at[axisH], at[axisW] / 2} }
		r.nest(order, task.Whole(in.Shape).With(axisC, span{To: depth}), index{1, r.Lanes, 1, 2}, func(t *iteration, at index, axis, n int) {
			t.followAlong(in, at, axis, n)
			t.follow(out, pair(at))
		}, func(piece task.Box) {
			const even1, even2, odd1, odd2, temp = asm.Vec(0), asm.Vec(1), asm.Vec(2), asm.Vec(3), asm.Vec(4)
			at := piece.First()
			for i, v := range []asm.Vec{even1, even2, odd1, odd2} {
				if i/2 < piece[axisW].Len() {
					r.load(v, in, index{0, at[axisC] + i%2*depth, at[axisH], at[axisW] + i/2}, temp)
				} else {
					r.Zero(v)
				}
			}
			r.Binary(asm.Add, odd2, odd1, odd2)
			r.Binary(asm.Sub, temp, odd2, even1)
			r.Binary(asm.Sub, even1, even1, odd1)
			r.Binary(asm.Sub, even2, even2, temp)
			for i, v := range []asm.Vec{odd2, temp, even1, even2} {
				to := pair(at)
				to[axisC] += i * depth
				r.Store(r.at(out, to), v, r.vectorBytes())
			}
		})
	})
}
