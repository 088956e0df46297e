package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A MatMul of bytes takes the zero points out of its inner loop, as gemmlowp does:
//
//	sum (a - za)(b - zb) = sum a*b - za * sum (b - zb) - zb * sum a
//
//	for each vector of B's columns
//		for each KR rows
//			panel[word] = interleave(rows)
//		bias = -za * sum (b - zb)
//	for each cache block of A's rows
//		words = pack(A)               // pack.go, unless A can be read in place
//		rowTerms = words x zb         // gemm.go, on one column
//		out = float(bias + words x panels - rowTerms)
//
// 16-bit products have room for b - zb, and so need no row terms.

type byteProduct struct {
	*Builder
	*stage
	packFirst                  func(task.Task)
	packSecond, rows, products *stage
	// firstZero and secondZero are za and zb, once the bytes have the signs that the dot product takes.
	firstZero, secondZero int32
	// rowPanel is the one column of zb, at rowWeights.
	rowPanel   *panels
	rowWeights address
}

func newByteProduct(b *Builder, s *stage) *byteProduct {
	first, second := &s.In[0], &s.In[1]
	m := &byteProduct{Builder: b, stage: s, packSecond: b.innerStage(s), firstZero: first.Zero}
	if s.Flips() {
		m.firstZero = first.FlippedZero()
	}
	if !s.ReadsInPlace() {
		packing := b.innerStage(s)
		packing.Op = task.Pack{Channels: s.KR, Flip: s.Flips()}
		m.packFirst = newPack(b, packing)
	}
	if s.KR == 4 {
		m.secondZero = second.Zero
		if second.DType == formats.Uint8 {
			m.secondZero = second.FlippedZero()
		}
	}
	post := slices.Concat([]task.PostOp{{Func: "to_float"}}, s.Post)
	if m.secondZero != 0 {
		post = slices.Insert(post, 0, task.PostOp{Func: "sub_int", Operand: 2})
		m.prepareRowTerms()
	}
	m.products = b.innerStage(s, post...)
	m.products.keepsIntegers = true
	return m
}

func (m *byteProduct) prepareRowTerms() {
	const narrowest, rowsAtOnce = 4, 8
	m.rows = m.innerStage(m.stage)
	m.rows.Lanes, m.rows.NR, m.rows.MR, m.rows.keepsIntegers = narrowest, 1, rowsAtOnce, true
	depth := m.In[0].Shape[axisC]
	m.rowPanel = m.rows.newPanels(panels{kernel: [2]int{1, 1}}, new(m.words(m.In[0])), 1, readsAll(depth))
	m.rowWeights = address{constants, m.reserve(m.rowPanel.bytes, func(dst []byte) {
		for k := range depth {
			dst[m.rowPanel.position(&m.rowPanel.all[0], 0, 0, k/4)+k%4] = byte(m.secondZero)
		}
	})}
}

// words returns the first matrix as the GEMM reads it, with no place yet if it has to be packed.
func (m *byteProduct) words(first task.View) task.View {
	if m.packFirst == nil {
		return first
	}
	shape := first.Shape
	shape[axisC] = task.CeilDiv(shape[axisC], m.KR)
	return task.Dense(formats.Int32, shape, formats.NHWC)
}

func (m *byteProduct) panels(matrix *task.Task) *panels {
	return m.newPanels(panels{kernel: [2]int{1, 1}, biased: true}, new(m.words(matrix.In[0])), matrix.Out.Shape[axisC], readsAll(matrix.In[0].Shape[axisC]))
}

func (m *byteProduct) multiply(block task.Task, p *panels, packed address) {
	first, rows := m.words(block.In[0]), block.Out.Shape[axisW]
	terms := task.View{Shape: index{1, 1, 1, rows}, Strides: index{axisW: 1}, Block: 1, Buffer: scratch, Offset: m.allocScratch(4 * rows)}
	if m.packFirst != nil {
		before := task.RoundUp(terms.Span(), raw.CacheLine)
		first.Buffer, first.Offset = scratch, m.allocScratch(before+first.Span())+before
		m.packFirst(task.Task{Op: task.Pack{}, In: block.In[:1], Out: first})
	}
	block.In = []task.View{first, block.In[1]}
	if m.rows != nil {
		m.callGEMM(m.rows, m.rowPanel, &task.Task{Op: task.Conv{}, In: block.In[:1], Out: terms}, task.Point, m.rowWeights, false)
		terms.Shape = block.Out.Shape
		block.In = append(block.In, terms)
	}
	m.callGEMM(m.products, p, &block, task.Point, packed, false)
}

func (m *byteProduct) pack(second task.View, p *panels, to address) {
	f := m.newFrame()
	in, out := f.bind(second), f.pointer(to.buffer, to.offset)
	groups := span{To: in.Shape[axisW]}.Chunks(m.KR)
	// row returns the offset of a word of the vector at a column. The bias is word -1.
	row := func(column, word int) int {
		return p.all[column/p.width].offset + ((word+1)*p.width+column%p.width)*4
	}
	m.call(m.packSecond, f, func(r *routine) {
		const word, part, sum, zeros, temp = asm.Vec(0), asm.Vec(1), asm.Vec(2), asm.Vec(3), asm.Vec(4)
		product, repeated := asm.Quads, uint32(byte(m.firstZero))*0x01010101
		if m.KR == 2 {
			product, repeated = asm.Pairs, uint32(uint16(m.firstZero))*0x00010001
		}
		r.loadVector(zeros, r.Const(repeated))
		r.each(task.CeilDiv(in.Shape[axisC], r.Lanes), func(i int, t *iteration) {
			t.followAlong(in, index{axisC: i * r.Lanes}, axisC, r.Lanes)
			t.point(out, row(i*r.Lanes, 0))
		}, func(i int) {
			column := i * r.Lanes
			r.Zero(sum)
			r.each(len(groups), func(j int, t *iteration) {
				t.note(groups[j].Len())
				t.follow(in, index{axisC: column, axisW: groups[j].From})
				t.point(out, row(column, j))
			}, func(j int) {
				m.interleave(r, word, part, in, column, groups[j])
				r.Store(r.mem(out, row(column, j)), word, r.vectorBytes())
				r.Dot(product, sum, zeros, word, temp)
			})
			r.loadVector(word, r.Const(uint32(int32(in.Shape[axisW])*m.firstZero*m.secondZero)))
			r.Binary(asm.SubInt, word, word, sum)
			r.Store(r.mem(out, row(column, -1)), word, r.vectorBytes())
		})
	})
}

// interleave stacks some rows of the second matrix in each lane of word: as int8, or as int16 less their zero point.
func (m *byteProduct) interleave(r *routine, word, part asm.Vec, in *cursor, column int, rows span) {
	for i := range rows.Len() {
		v, at, n := []asm.Vec{word, part}[min(i, 1)], r.at(in, index{axisC: column, axisW: rows.From + i}), r.validLanes(in, column)
		if m.KR == 4 {
			r.loadLanes(v, formats.Uint8, at, n)
		} else {
			r.loadLanes(v, in.DType, at, n)
			r.Binary(asm.SubInt, v, v, r.Const(uint32(in.Zero)))
			r.Binary(asm.And, v, v, r.Const(0xffff))
		}
		if i > 0 {
			r.Shift(part, part, i*32/m.KR)
			r.Binary(asm.Or, word, word, part)
		}
	}
	if m.KR == 4 && in.DType == formats.Uint8 {
		r.Binary(asm.Xor, word, word, r.Const(topBits>>(32-8*rows.Len())))
	}
}
