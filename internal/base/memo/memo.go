// Package memo keeps the weights that were folded for one shape of a model, for the next shape.
package memo

import (
	"encoding/json"
	"hash/maphash"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/digests"
)

// Memo holds results by a digest of what they were made from. The zero value is ready, and is safe
// for concurrent use. It has no methods, since package model lets its users hold one.
type Memo struct {
	sources digests.Cache

	mu               sync.Mutex
	current, earlier map[uint64][]*graph.Tensor
}

// leastBytes is the size of the sources from which a result is worth keeping.
const leastBytes = 4 << 10

// Derive returns what compute makes of sources, or has made of equal ones. The result must depend
// only on them and on rule, and must not be changed. A nil result is not kept. m may be nil.
func Derive(m *Memo, rule string, sources []*graph.Tensor, compute func() []*graph.Tensor) []*graph.Tensor {
	if !worthwhile(m, sources) {
		return compute()
	}
	digest := maphash.String(digests.Seed, rule)
	for _, t := range sources {
		digest = maphash.Comparable(digests.Seed, source{digest, m.sources.Of(t.Data), t.Encoding, extents(t.Shape), len(t.Shape), t.Format})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	results := m.current[digest]
	if results == nil {
		results = m.earlier[digest]
	}
	if results == nil {
		results = compute()
	}
	if m.current == nil {
		m.current = map[uint64][]*graph.Tensor{}
	}
	m.current[digest] = results
	return results
}

// source is all that tells a tensor from another, after those whose digest is earlier.
type source struct {
	earlier, data uint64
	encoding      graph.Encoding
	extents       [formats.MaxRank]int
	rank          int
	format        formats.Format
}

func extents(shape formats.Shape) (all [formats.MaxRank]int) {
	copy(all[:], shape)
	return all
}

// Find returns what [Eval] has made of equal inputs, which must not be changed, or else nil.
func Find(m *Memo, op graph.Op, in []*graph.Tensor) []*graph.Tensor {
	rule, ok := ruleOf(m, op, in)
	if !ok {
		return nil
	}
	return Derive(m, rule, in, func() []*graph.Tensor { return nil })
}

// Eval is op.Eval, for an operator that is a [graph.Evaluator] and exports all its attributes, as those
// of package opr do. m may keep the elements of out, so they must not be changed afterwards.
func Eval(m *Memo, op graph.Op, in, out []*graph.Tensor) (err error) {
	rule, ok := ruleOf(m, op, in)
	if !ok {
		return op.(graph.Evaluator).Eval(in, out)
	}
	evaluated := false
	results := Derive(m, rule, in, func() (kept []*graph.Tensor) {
		evaluated, err = true, op.(graph.Evaluator).Eval(in, out)
		for i := 0; err == nil && i < len(out); i++ {
			kept = append(kept, new(*out[i]))
		}
		return kept
	})
	for i := 0; !evaluated && i < len(results); i++ {
		copy(out[i].Data, results[i].Data)
	}
	return err
}

// ruleOf returns false if op's results are not to be kept.
func ruleOf(m *Memo, op graph.Op, in []*graph.Tensor) (string, bool) {
	if !worthwhile(m, in) {
		return "", false
	}
	attributes, err := json.Marshal(op)
	return op.Kind() + string(attributes), err == nil // JSON has no infinity
}

func worthwhile(m *Memo, sources []*graph.Tensor) bool {
	size := 0
	for _, t := range sources {
		size += len(t.Data)
	}
	return m != nil && size >= leastBytes
}

// Age drops what has not been asked for since the last call, which bounds m by what two shapes need.
func Age(m *Memo) {
	m.sources.Age()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current, m.earlier = nil, m.current
}

// Clear drops all that m holds.
func Clear(m *Memo) {
	Age(m)
	Age(m)
}
