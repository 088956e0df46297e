package codegen

import (
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"sort"
	"sync"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Store holds packed filters and routines by their digests, for as long as any program uses them.
// The zero value is ready, and is safe for concurrent use. Two builders that finish at the same
// time may each make their own copy of something.
type Store struct {
	weights digests.Cache

	mu    sync.Mutex
	items map[uint64]item
	// kept holds the open routines, which stay until Close.
	kept []*chunk
}

// Close lets go of the open routines. Each is freed when no program has it.
func (s *Store) Close() error {
	p := Program{store: s, chunks: s.kept}
	s.kept = nil
	return p.release()
}

// Filters returns how many packed filters s holds.
func (s *Store) Filters() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range s.items {
		if i.code == nil {
			n++
		}
	}
	return n
}

// Bytes returns the memory of the filters and of the routines.
func (s *Store) Bytes() (filters, code int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counted := map[*chunk]bool{}
	for _, i := range s.items {
		if !counted[i.chunk] {
			counted[i.chunk], filters, code = true, filters+int64(len(i.filters)), code+int64(i.codeBytes)
		}
	}
	return filters, code
}

// Routines returns how many routines s holds.
func (s *Store) Routines() int {
	filters := s.Filters()
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.items) - filters
}

// A chunk is the filters, or the routines, that one program was the first to need. They lie together
// so that weights keep their huge pages, and are freed together.
type chunk struct {
	filters   []byte
	code      *jit.Pages
	codeBytes int
	users     int
}

// item is a filter at an offset, or a routine of that number.
type item struct {
	*chunk
	at       int
	formulas []formula
}

// sharedFilters is a builder's filters that go to the store. Until Finish they have offsets below
// zero in the buffer of constants.
type sharedFilters struct {
	all   []sharedFilter
	bytes int
	// fresh says that the store lacked some.
	fresh bool
}

type sharedFilter struct {
	key                        uint64
	offset, bytes, sourceBytes int
	pack                       func(dst []byte)
	item
}

// reserveFilter is reserve for a stage's filter, which may be packed already. packing must hold all
// else that the packed bytes depend on. Only generated code can read them.
func (b *Builder) reserveFilter(s *stage, f *task.Filter, packing any, bytes int, pack func(dst []byte)) int {
	if b.Store == nil {
		return b.reserveOnce(f.Weights, b.filterKey(s, f, 0, packing), bytes, pack)
	}
	key := b.filterKey(s, f, b.digestOfWeights(f.Weights), packing)
	if offset, ok := b.packed[packedFilter(key)]; ok {
		return offset
	}
	offset := math.MinInt + b.shared.bytes
	b.packed[packedFilter(key)] = offset
	b.shared.all = append(b.shared.all, sharedFilter{key: key, offset: offset, bytes: bytes, sourceBytes: len(f.Weights), pack: pack})
	b.shared.bytes += task.RoundUp(max(bytes, 1), raw.CacheLine)
	return offset
}

// digestOfWeights spares reading those of a model's last program, which no other will ask for.
func (b *Builder) digestOfWeights(weights []byte) uint64 {
	if b.PackLater {
		return maphash.Comparable(b.seed, unsafe.SliceData(weights))
	}
	return b.Store.weights.Of(weights)
}

func packedFilter(key uint64) packing { return packing{layout: key} }

// use adds c to the chunks that p keeps alive, and returns its number there. The store must be locked.
func (p *Program) use(c *chunk) int {
	if i := slices.Index(p.chunks, c); i >= 0 {
		return i
	}
	c.users++
	p.chunks = append(p.chunks, c)
	return len(p.chunks) - 1
}

// borrow takes what the store has, adds packers for the filters that it lacks, and returns the
// indices of the routines that it lacks.
func (b *Builder) borrow() (missing []int, err error) {
	p, store := &b.program, b.Store
	if store == nil || b.Emulate != nil {
		for i := range b.routines {
			missing = append(missing, i)
		}
	}
	if store == nil {
		return missing, nil
	}
	store.mu.Lock()
	defer store.mu.Unlock()
	p.store = store
	for i := 0; i < len(b.routines) && b.Emulate == nil; i++ {
		if found, ok := store.items[b.routines[i].key]; ok {
			p.use(found.chunk)
			p.entries[i], b.routines[i].formulas = found.code.Entry(found.at), found.formulas
		} else {
			missing = append(missing, i)
		}
	}

	fresh, bytes := new(chunk), 0
	for i := range b.shared.all {
		f := &b.shared.all[i]
		f.item = store.items[f.key]
		if f.chunk == nil {
			f.item = item{chunk: fresh, at: bytes}
			bytes, b.shared.fresh = bytes+task.RoundUp(f.bytes, raw.CacheLine), true
			own := *f // and not the others, whose weights are to be let go before its own
			b.packers = append(b.packers, pendingConstant{own.sourceBytes, func([]byte) {
				pages.Populate(fresh.filters, own.at, own.bytes) // since a request is waiting
				own.pack(fresh.filters[own.at:][:own.bytes])
			}})
		}
		p.use(f.chunk)
	}
	if b.shared.fresh {
		if fresh.filters, err = pages.Alloc(bytes + raw.CacheLine); err != nil {
			return nil, fmt.Errorf("allocating %d bytes of weights: %w", bytes, err)
		}
	}
	return missing, nil
}

// publish gives the store the program's new filters and routines, and points its calls at the filters.
func (b *Builder) publish(generated []int) {
	p, store := &b.program, b.Store
	if store == nil {
		return
	}
	store.mu.Lock()
	defer store.mu.Unlock()
	if b.shared.fresh {
		store.weights.Age()
	}
	if store.items == nil {
		store.items = map[uint64]item{}
	}
	if p.pages != nil {
		code := &chunk{code: p.pages, codeBytes: p.pages.Bytes()}
		p.use(code)
		if b.Open { // a stage has few, and other shapes will want them
			code.users++
			store.kept = append(store.kept, code)
		}
		p.pages = nil
		for at, i := range generated {
			store.items[b.routines[i].key] = item{code, at, b.routines[i].formulas}
		}
	}
	for _, f := range b.shared.all {
		store.items[f.key] = f.item
	}
	for _, c := range b.calls {
		for i, a := range c.args {
			if a.buffer == constants && a.offset < 0 {
				f := b.shared.holding(a.offset)
				c.args[i] = address{task.Buffer(^p.use(f.chunk)), f.at + a.offset - f.offset}
			}
		}
	}
}

func (s *sharedFilters) holding(offset int) *sharedFilter {
	return &s.all[sort.Search(len(s.all), func(i int) bool { return s.all[i].offset > offset })-1]
}

// release frees the chunks that no other program uses.
func (p *Program) release() (err error) {
	if p.store == nil {
		return nil
	}
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	for _, c := range p.chunks {
		c.users--
		if c.users == 0 && c.code != nil {
			err = errors.Join(err, c.code.Close())
		} else if c.users == 0 {
			err = errors.Join(err, pages.Free(c.filters))
		}
	}
	if slices.ContainsFunc(p.chunks, func(c *chunk) bool { return c.users == 0 }) {
		maps.DeleteFunc(p.store.items, func(_ uint64, i item) bool { return i.users == 0 })
	}
	if len(p.store.items) == 0 {
		p.store.weights.Clear()
	}
	p.store, p.chunks = nil, nil
	return err
}
