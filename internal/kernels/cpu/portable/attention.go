package portable

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Attention prepares a task.Attention. It takes one query at a time, with its scores in scratch.
func Attention(t task.Task) Kernel {
	keys, depth, valueDepth := t.In[1].Shape[task.W], t.In[0].Shape[task.C], t.Out.Shape[task.C]
	longest := max(keys, depth, valueDepth)
	bind := func(tile task.Task) Call {
		op, queries := tile.Op.(task.Attention), task.Whole(tile.Out.Shape).With(task.C, task.Span{To: 1})
		return func(buffers [][]byte, scratch []byte) error {
			floats := raw.Slice[float32](scratch)
			scores, query, result, other := floats[:keys], floats[longest:][:depth], floats[2*longest:][:valueDepth], floats[3*longest:]
			fetch := func(dst []float32, input int, at task.Index) []float32 {
				read(dst, &tile.In[input], memory(&tile.In[input], buffers), at, task.C)
				return dst
			}
			lines(queries, task.C, 1, func(at task.Index, _ int) {
				fetch(query, 0, at)
				for key := range scores {
					score := float32(0)
					for i, k := range fetch(other[:depth], 1, task.Index{at[task.N], 0, at[task.H], key}) {
						score += query[i] * k
					}
					scores[key] = score * op.Scale
					if op.Softcap != 0 {
						scores[key] = op.Softcap * float32(math.Tanh(float64(scores[key]/op.Softcap)))
					}
				}
				for mask, replaces := range op.Replacing[:op.Masks] {
					applyMask(scores, fetch(other[:keys], 3+mask, at), replaces)
				}
				for key := tile.Origin[task.W] + at[task.W] + 1; op.Causal && key < keys; key++ {
					scores[key] = float32(math.Inf(-1))
				}
				total := exponentiate(scores)
				if op.ZeroMaskedRows && total == 0 {
					total = 1
				}
				clear(result)
				for key := 0; key < keys && (total > 0 || !op.ZeroEmptyRows); key++ {
					weight := scores[key] / total
					for i, v := range fetch(other[:valueDepth], 2, task.Index{at[task.N], 0, at[task.H], key}) {
						result[i] += weight * v
					}
				}
				write(&tile.Out, memory(&tile.Out, buffers), at, task.C, result)
			})
			return nil
		}
	}
	return Kernel{bind, 4 * 4 * longest}
}

func applyMask(scores, mask []float32, replaces bool) {
	for key, y := range mask {
		if !replaces {
			scores[key] += y
		} else if math.Signbit(float64(y)) {
			scores[key] = y
		}
	}
}

// exponentiate replaces each score with exp(score - the greatest), and returns their sum, which is 0 if all are -Inf.
func exponentiate(scores []float32) float32 {
	greatest, total := max(slices.Max(scores), -math.MaxFloat32), 0.0
	for i, score := range scores {
		scores[i] = float32(math.Exp(float64(score - greatest)))
		total += float64(scores[i])
	}
	return float32(total)
}
