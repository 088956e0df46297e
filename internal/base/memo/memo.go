// Package memo keeps the weights that were folded for one shape of a model, for the next shape.
package memo

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/maphash"
	"sync"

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
		digest = maphash.Comparable(digests.Seed, [3]uint64{digest, maphash.String(digests.Seed, t.String()), m.sources.Of(t.Data)})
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

// Eval is op.Eval, for an operator that is a [graph.Evaluator] and exports all its attributes, as those of package opr do.
func Eval(m *Memo, op graph.Op, in, out []*graph.Tensor) error {
	evaluate := func() error { return op.(graph.Evaluator).Eval(in, out) }
	if !worthwhile(m, in) {
		return evaluate()
	}
	attributes, err := json.Marshal(op)
	if err != nil { // JSON has no infinity
		return evaluate()
	}
	results := Derive(m, op.Kind()+string(attributes), in, func() []*graph.Tensor {
		if err = evaluate(); err != nil {
			return nil
		}
		kept := make([]*graph.Tensor, len(out))
		for i, t := range out {
			kept[i] = &graph.Tensor{Data: bytes.Clone(t.Data)} // out is the caller's to change
		}
		return kept
	})
	for i, t := range results {
		copy(out[i].Data, t.Data)
	}
	return err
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

type contextKey struct{}

// With returns a context that carries m through the layout pass, whose options are public.
func With(ctx context.Context, m *Memo) context.Context {
	return context.WithValue(ctx, contextKey{}, m)
}

// From returns the memo that ctx carries, or nil.
func From(ctx context.Context) *Memo {
	m, _ := ctx.Value(contextKey{}).(*Memo)
	return m
}
