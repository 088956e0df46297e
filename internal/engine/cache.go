package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/layoutopt/layoutopt/dispatch"
)

// compiled is what a cache holds.
type compiled interface {
	HeldBytes() int
	Close() error
}

// cache holds programs by key, compiles those that are missing, and evicts the least recently used.
type cache[P compiled] struct {
	maxBytes int64
	// open is read-locked from acquire to release, so that close waits.
	open   sync.RWMutex
	closed bool

	mu      sync.Mutex
	entries *simplelru.LRU[uint64, *entry[P]]
	bytes   int64
	// compiling is nil, or is closed when the compilation in progress ends. There is one at a time:
	// each builds on the weights of the last, and tuning needs the processor to itself.
	compiling chan struct{}
	// failure holds the first error of closing a program, for close to return.
	failure error
}

type entry[P compiled] struct {
	program P
	// holders counts its users and the cache itself. The last to let go closes it.
	holders int
}

// newCache returns a cache of at most so many programs. It keeps one even if that is over maxBytes.
func newCache[P compiled](programs int, maxBytes int64) *cache[P] {
	c := &cache[P]{maxBytes: maxBytes}
	c.entries, _ = simplelru.NewLRU(programs, func(_ uint64, e *entry[P]) { // which refuses only a size under 1
		c.bytes -= int64(e.program.HeldBytes())
		c.letGo(e)
	})
	return c
}

// acquire returns the entry of a key, which stays open until release. A failure is not kept, so
// one caller's cancellation does not reach those that waited for the same key.
func (c *cache[P]) acquire(ctx context.Context, key uint64, compile func() (P, error)) (e *entry[P], err error) {
	c.open.RLock()
	defer func() {
		if e == nil {
			c.open.RUnlock()
		}
	}()
	if c.closed {
		return nil, dispatch.ErrClosed
	}
	for {
		e, busy := c.find(key)
		if e != nil {
			return e, nil
		}
		if busy == nil {
			return c.add(key, compile)
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// find returns an entry, or else what to wait for. If it returns neither, the caller must call add.
func (c *cache[P]) find(key uint64) (*entry[P], <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries.Get(key); ok {
		e.holders++
		return e, nil
	}
	if c.compiling != nil {
		return nil, c.compiling
	}
	c.compiling = make(chan struct{})
	return nil, nil
}

func (c *cache[P]) add(key uint64, compile func() (P, error)) (e *entry[P], err error) {
	defer func() { // even if compile panics
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.compiling)
		c.compiling = nil
		if e == nil {
			return
		}
		c.bytes += int64(e.program.HeldBytes())
		c.entries.Add(key, e)
		for c.bytes > c.maxBytes && c.entries.Len() > 1 {
			c.entries.RemoveOldest()
		}
	}()
	program, err := compile()
	if err != nil {
		return nil, err
	}
	return &entry[P]{program, 2}, nil
}

func (c *cache[P]) release(e *entry[P]) {
	defer c.open.RUnlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.letGo(e)
}

func (c *cache[P]) letGo(e *entry[P]) {
	e.holders--
	if e.holders == 0 {
		c.failure = cmp.Or(c.failure, e.program.Close())
	}
}

// close waits for the entries that are acquired, and closes every program.
func (c *cache[P]) close() (err error) {
	c.open.Lock()
	defer c.open.Unlock()
	c.entries.Purge()
	c.closed, c.failure, err = true, nil, c.failure
	return err
}
