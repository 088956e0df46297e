package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Attention uses an online softmax, after Dao et al., "FlashAttention" (2022), and never has more
// scores than one block's. The queries lie along the lanes, so the softmax needs no horizontal
// step, and the GEMMs read keys and values where they lie, a scalar at a time.
//
//	for each head, and block of NR vectors of queries
//		Qt = transpose(Q)
//		for each block of MC keys
//			S = scale * K x Qt + masks                // gemm.go
//			peak' = max(peak, S), P = exp(S - peak')  // in place
//			total, O = (total, O) * exp(peak - peak')
//			total += sum(P), O += Vt x P              // gemm.go
//		out = transpose(O / total)

// attention holds a stage for each kind of call, which keeps their routines apart.
type attention struct {
	*Builder
	*stage
	op task.Attention
	// width is the floats in a row of scratch: one for each query of a block.
	width int

	packQueries, packMask, unpack            func(task.Task)
	scores, softmax, firstValues, moreValues *stage
	normalize                                *stage
}

func newAttention(b *Builder, s *stage) func(task.Task) {
	a := &attention{Builder: b, stage: s, op: s.Op.(task.Attention), width: s.NR * s.Lanes}
	s.limitsOwnCalls, s.alignment[axisW] = true, s.Lanes
	a.packQueries, a.packMask, a.unpack = newMap(b, b.innerStage(s)), newMap(b, b.innerStage(s)), newMap(b, b.innerStage(s))
	post := []task.PostOp{{Func: "mul", Alpha: a.op.Scale}}
	for mask := range a.op.Masks {
		post = append(post, task.PostOp{Func: "add", Operand: 1 + mask})
	}
	a.scores, a.softmax, a.normalize = b.innerStage(s, post...), b.innerStage(s), b.innerStage(s)
	a.firstValues, a.moreValues = b.innerStage(s), b.innerStage(s, task.PostOp{Func: "add", Operand: 1})
	return func(tile task.Task) {
		whole := task.Whole(tile.Out.Shape)
		b.eachAlike(whole[axisN].Len(), func(image span) {
			b.eachAlike(whole[axisH].Len(), func(head span) {
				for _, queries := range whole[axisW].Chunks(a.width) {
					a.emitBlock(tile.Tile(whole.With(axisN, image).With(axisH, head).With(axisW, queries)))
				}
			})
		})
	}
}

// transposed exchanges a view's tokens and channels.
func transposed(v task.View) task.View { return v.Permuted(index{axisN, axisW, axisH, axisC}) }

// emitBlock appends the calls for one head and one block of queries.
func (a *attention) emitBlock(t task.Task) {
	queries, depth, valueDepth := t.Out.Shape[axisW], t.In[0].Shape[axisC], t.Out.Shape[axisC]
	blocks := span{To: t.In[1].Shape[axisW]}.Tiles(a.MC)
	// A matrix has the queries along C, padded to whole vectors.
	top := a.scratchTop
	defer func() { a.scratchTop = top }()
	matrix := func(rows int) task.View {
		v := task.View{Shape: index{1, task.RoundUp(queries, a.Lanes), 1, rows}, Strides: index{axisC: 1, axisW: a.width}, Block: 1, Buffer: scratch}
		v.Offset = a.allocScratch(4 * a.width * rows)
		a.scratchTop += task.RoundUp(4*a.width*rows, raw.CacheLine)
		return v
	}
	// fill transposes into a matrix, whose padding lanes get zeros.
	fill := func(pack func(task.Task), from, to task.View) {
		to.Shape, to.Block, to.Strides[axisC] = from.Shape, a.width, a.width*to.Shape[axisW]
		pack(task.Relayout(from, to))
	}
	packed, scores, out, statistics := matrix(depth), matrix(blocks[0].Len()), matrix(valueDepth), matrix(2)
	masks := make([]task.View, a.op.Masks)
	for i := range masks {
		masks[i] = matrix(blocks[0].Len())
	}
	fill(a.packQueries, transposed(t.In[0]), packed)
	for i, keys := range blocks {
		scores.Shape[axisW] = keys.Len()
		tokens := func(v task.View) task.View { return v.Tile(task.Whole(v.Shape).With(axisW, keys)) }
		operands := []task.View{tokens(t.In[1])}
		for j, room := range masks {
			mask := tokens(transposed(t.In[3+j]))
			if !mask.Vectors(a.Lanes) {
				room.Shape[axisW] = keys.Len()
				fill(a.packMask, mask, room)
				mask = room
			}
			operands = append(operands, mask)
		}
		a.multiply(a.scores, operands, packed, scores)
		a.callSoftmax(scores, out, statistics, i == 0)
		if values := transposed(tokens(t.In[2])); i == 0 {
			a.multiply(a.firstValues, []task.View{values}, scores, out)
		} else {
			a.multiply(a.moreValues, []task.View{values, out}, scores, out)
		}
	}
	a.callNormalize(out, statistics)
	out.Shape[axisC] = queries
	a.unpack(task.Relayout(out, transposed(t.Out)))
}

// multiply appends the GEMM of in[0] with a matrix, which is laid out as one panel is.
func (a *attention) multiply(s *stage, in []task.View, matrix, out task.View) {
	p := s.newPanels(panels{kernel: [2]int{1, 1}}, &in[0], out.Shape[axisC], func(span) span { return span{To: matrix.Shape[axisW]} })
	a.callGEMM(s, p, &task.Task{Op: task.Conv{}, In: in, Out: out, Post: s.Post}, task.Point, address{scratch, matrix.Offset}, false)
}

// The rows of the statistics.
const (
	peakRow = iota
	totalRow
)

// eachRows emits body for a few rows of one vector of a matrix at a time, with their addresses.
func (r *routine) eachRows(m *cursor, channel, n int, body func(rows []asm.Mem)) {
	groups := span{To: m.Shape[axisW]}.Chunks(n)
	r.each(len(groups), func(i int, it *iteration) {
		it.note(groups[i].Len())
		it.follow(m, index{axisC: channel, axisW: groups[i].From})
	}, func(i int) {
		var rows []asm.Mem
		for row := groups[i].From; row < groups[i].To; row++ {
			rows = append(rows, r.at(m, index{axisC: channel, axisW: row}))
		}
		body(rows)
	})
}

// updateRows emits f on every row of one vector of a matrix, in place.
func (r *routine) updateRows(m *cursor, channel int, values []asm.Vec, f func(values []asm.Vec)) {
	r.eachRows(m, channel, len(values), func(rows []asm.Mem) {
		for i, row := range rows {
			r.loadVector(values[i], row)
		}
		f(values[:len(rows)])
		for i, row := range rows {
			r.Store(row, values[i], r.vectorBytes())
		}
	})
}

func (a *attention) callSoftmax(scores, out, statistics task.View, first bool) {
	var f frame
	s, o, stats := f.bind(scores), f.bind(out), f.bind(statistics)
	if first {
		f.note(1)
	}
	a.call(a.softmax, &f, func(r *routine) {
		const peak, total = asm.Vec(0), asm.Vec(1)
		values := vecs(2, r.tileVectors())
		spare := vecs(2+len(values), r.Vecs-2-len(values))
		for channel := 0; channel < s.Shape[axisC]; channel += r.Lanes {
			statistic := func(row int) asm.Mem { return r.at(stats, index{axisC: channel, axisW: row}) }
			// The peak stays finite, so that a block of masked keys gives zeros and no NaN.
			for _, v := range values {
				r.loadVector(v, r.number(-math.MaxFloat32))
			}
			r.eachRows(s, channel, len(values), func(rows []asm.Mem) {
				for i, row := range rows {
					r.Binary(asm.Max, values[i], values[i], row)
				}
			})
			r.Unary(asm.Move, peak, values[0])
			for _, v := range values[1:] {
				r.Binary(asm.Max, peak, peak, v)
			}
			if first {
				r.Zero(total)
			} else {
				r.loadVector(total, statistic(peakRow))
				r.Binary(asm.Max, peak, peak, total)
				r.Binary(asm.Sub, total, total, peak)
				r.applyTo(&exponential, []asm.Vec{total}, spare)
				r.updateRows(o, channel, values, func(values []asm.Vec) {
					for _, v := range values {
						r.Binary(asm.Mul, v, v, total)
					}
				})
				r.Binary(asm.Mul, total, total, statistic(totalRow))
			}
			r.updateRows(s, channel, values, func(values []asm.Vec) {
				for _, v := range values {
					r.Binary(asm.Sub, v, v, peak)
				}
				r.applyTo(&exponential, values, spare)
				for _, v := range values {
					r.Binary(asm.Add, total, total, v)
				}
			})
			r.Store(statistic(peakRow), peak, r.vectorBytes())
			r.Store(statistic(totalRow), total, r.vectorBytes())
		}
	})
}

func (a *attention) callNormalize(out, statistics task.View) {
	var f frame
	o, stats := f.bind(out), f.bind(statistics)
	a.call(a.normalize, &f, func(r *routine) {
		const factor, empty, zero = asm.Vec(0), asm.Vec(1), asm.Vec(2)
		r.Zero(zero)
		for channel := 0; channel < o.Shape[axisC]; channel += r.Lanes {
			r.loadVector(empty, r.at(stats, index{axisC: channel, axisW: totalRow}))
			r.loadVector(factor, r.number(1))
			r.Binary(asm.Div, factor, factor, empty)
			// A total is at least 1, unless it is 0 or NaN, and then this is negative.
			r.Binary(asm.MaxNumber, empty, empty, zero)
			r.Binary(asm.Sub, empty, empty, r.number(0.5))
			r.updateRows(o, channel, vecs(3, 4), func(values []asm.Vec) {
				for _, v := range values {
					r.Binary(asm.Mul, v, v, factor)
					if a.op.ZeroEmptyRows {
						r.Select(v, empty, zero, v)
					}
				}
			})
		}
	})
}
