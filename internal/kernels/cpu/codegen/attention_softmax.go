package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The routines of attention's online softmax, which take one vector of queries at a time through
// the rows of a matrix. attention.go has the whole loop nest.

// The rows of the statistics.
const (
	peakRow = iota
	totalRow
)

// eachRows emits body for a few rows of one vector of a matrix at a time, with their addresses.
// The keys are the depthAxis, which may be open.
func (r *routine) eachRows(m *cursor, axis, channel, n int, body func(rows []asm.Mem)) {
	r.along(axis, span{To: m.Shape[axisW]}.Chunks(n), n, func(group span, it *iteration) {
		it.note(group.Len())
		it.follow(m, index{axisC: channel, axisW: group.From})
	}, func(group span) {
		body(lists.Of(group.Len(), func(i int) asm.Mem { return r.at(m, index{axisC: channel, axisW: group.From + i}) }))
	})
}

// updateRows emits f on every row of one vector of a matrix, in place.
func (r *routine) updateRows(m *cursor, axis, channel int, values []asm.Vec, f func(values []asm.Vec)) {
	r.eachRows(m, axis, channel, len(values), func(rows []asm.Mem) {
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
	f := a.newFrame()
	if a.KR == 1 {
		f = a.openFrame(nil)
		scores.Shape[axisW] = f.varyDepth(scores.Shape[axisW], 1, shortestRow)
	}
	s, o, stats := f.bind(scores), f.bind(out), f.bind(statistics)
	paired := f.bind(scores)
	if first {
		f.note(1)
	}
	a.call(a.softmax, f, func(r *routine) {
		const peak, total = asm.Vec(0), asm.Vec(1)
		values := vecs(2, r.tileVectors())
		spare := vecs(2+len(values), r.Vecs-2-len(values))
		for channel := 0; channel < s.Shape[axisC]; channel += r.Lanes {
			statistic := func(row int) asm.Mem { return r.at(stats, index{axisC: channel, axisW: row}) }
			// The peak stays finite, so that a block of masked keys gives zeros and no NaN.
			for _, v := range values {
				r.loadVector(v, r.number(-math.MaxFloat32))
			}
			r.eachRows(s, depthAxis, channel, len(values), func(rows []asm.Mem) {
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
				r.updateRows(o, axisW, channel, values, func(values []asm.Vec) {
					for _, v := range values {
						r.Binary(asm.Mul, v, v, total)
					}
				})
				r.Binary(asm.Mul, total, total, statistic(totalRow))
			}
			exponentiate := func(values []asm.Vec) {
				for _, v := range values {
					r.Binary(asm.Sub, v, v, peak)
				}
				r.applyTo(new(recipe.ExpOfNonPositive(a.KR > 1)), values, spare)
				for _, v := range values {
					r.Binary(asm.Add, total, total, v)
				}
			}
			if a.KR > 1 {
				r.pairRows(s, paired, channel, values, spare[0], func(values []asm.Vec) {
					exponentiate(values)
					r.roundUpperHalves(values)
				})
				r.Zero(spare[0])
				for row := task.CeilDiv(s.Shape[axisW], a.KR); row < a.pairedRows(s.Shape[axisW]); row++ {
					r.Store(r.at(paired, index{axisC: channel, axisW: row}), spare[0], r.vectorBytes())
				}
			} else {
				r.updateRows(s, depthAxis, channel, values, exponentiate)
			}
			r.Store(statistic(peakRow), peak, r.vectorBytes())
			r.Store(statistic(totalRow), total, r.vectorBytes())
		}
	})
}

func (a *attention) callNormalize(out, statistics task.View) {
	f := a.openFrame(nil)
	o, stats := f.bind(out), f.bind(statistics)
	a.call(a.normalize, f, func(r *routine) {
		const factor, empty, zero = asm.Vec(0), asm.Vec(1), asm.Vec(2)
		r.Zero(zero)
		for channel := 0; channel < o.Shape[axisC]; channel += r.Lanes {
			r.loadVector(empty, r.at(stats, index{axisC: channel, axisW: totalRow}))
			if a.op.ZeroMaskedRows { // a total of 0 goes with weights of 0, which any finite factor keeps
				r.loadVector(factor, r.number(0.75))
				r.Binary(asm.Max, empty, factor, empty)
			}
			r.loadVector(factor, r.number(1))
			r.Binary(asm.Div, factor, factor, empty)
			// A total is at least 1, unless it is 0 or NaN, and then this is negative.
			r.Binary(asm.MaxNumber, empty, empty, zero)
			r.Binary(asm.Sub, empty, empty, r.number(0.5))
			r.updateRows(o, axisW, channel, vecs(3, 4), func(values []asm.Vec) {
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
