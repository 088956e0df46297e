package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// compiled is what a cache holds.
type compiled interface {
	HeldBytes() int
	Close() error
}

// cache holds programs by key, compiles those that are missing, and evicts the least recently used.
type cache[P compiled] struct {
	maxBytes int64
	// least programs are kept whatever their bytes.
	least int
	// open is read-locked from acquire to release, so that close waits.
	open   sync.RWMutex
	closed bool
	// Compilations outlast those who ask for them, and end with this context.
	lifetime context.Context //nolint:containedctx // it is the cache's own
	stop     context.CancelFunc

	mu      sync.Mutex
	entries *simplelru.LRU[uint64, *entry[P]]
	bytes   int64
	// compiling is nil, or the compilation in progress. There is one at a time:
	// each builds on the weights of the last, and tuning needs the processor to itself.
	compiling *compilation[P]
	// failure holds the first error of closing a program, for close to return.
	failure error
}

type compilation[P compiled] struct {
	key  uint64
	done chan struct{}
	// waiting counts those who will be given the entry, or else the error.
	waiting int
	entry   *entry[P]
	err     error
}

type entry[P compiled] struct {
	program P
	// holders counts its users and the cache itself. The last to let go closes it.
	holders int
}

// newCache returns a cache of at most so many programs. It keeps the least even if they are over maxBytes.
func newCache[P compiled](least, programs int, maxBytes int64) *cache[P] {
	c := &cache[P]{maxBytes: maxBytes, least: least}
	c.lifetime, c.stop = context.WithCancel(context.Background())
	c.entries, _ = simplelru.NewLRU(programs, func(_ uint64, e *entry[P]) { // which refuses only a size under 1
		c.bytes -= int64(e.program.HeldBytes())
		c.letGo(e)
	})
	return c
}

// acquire returns the entry of a key, which stays open until release. If that is missing and compile is nil,
// so is the entry. A compilation goes on when ctx ends, so that a later request finds it done. A failure is not kept.
func (c *cache[P]) acquire(ctx context.Context, key uint64, compile func(context.Context) (P, error)) (e *entry[P], err error) {
	c.open.RLock()
	defer func() {
		if e == nil {
			c.open.RUnlock()
		}
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		e, found := c.entries.Get(key)
		switch {
		case c.closed:
			return nil, dispatch.ErrClosed
		case found:
			e.holders++
			return e, nil
		case compile == nil || ctx.Err() != nil:
			return nil, ctx.Err()
		case c.compiling == nil:
			c.compiling = &compilation[P]{key: key, done: make(chan struct{})}
			go c.add(c.compiling, compile)
		}
		busy := c.compiling
		if busy.key == key {
			busy.waiting++
		}
		c.mu.Unlock()
		select {
		case <-busy.done:
		case <-ctx.Done():
		}
		c.mu.Lock()
		switch {
		case busy.key == key && c.compiling != busy:
			return busy.entry, busy.err
		case busy.key == key:
			busy.waiting--
		}
	}
}

func (c *cache[P]) add(job *compilation[P], compile func(context.Context) (P, error)) {
	growStack(0)
	program, err := caught(&pacedContext{Context: c.lifetime}, compile)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(job.done)
	c.compiling, job.err = nil, err
	if err != nil {
		return
	}
	job.entry = &entry[P]{program, 1 + job.waiting}
	c.bytes += int64(program.HeldBytes())
	c.entries.Add(job.key, job.entry)
	for c.bytes > c.maxBytes && c.entries.Len() > c.least {
		c.entries.RemoveOldest()
	}
}

// growStack takes a new goroutine's stack to what binding needs while there is nothing on it to move.
//
//go:noinline
func growStack(i int) byte {
	var room [24 << 10]byte
	return room[i]
}

// caught calls f, whose panic becomes its error.
func caught[T any](ctx context.Context, f func(context.Context) (T, error)) (_ T, err error) {
	defer panics.Catch(&err)
	return f(ctx)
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

// purge evicts every program. Those that are acquired close when they are released.
func (c *cache[P]) purge() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Purge()
}

// close waits for the entries that are acquired, stops what is being compiled for nobody, and closes every program.
func (c *cache[P]) close() (err error) {
	c.open.Lock()
	defer c.open.Unlock()
	c.stop()
	c.mu.Lock()
	busy := c.compiling
	c.mu.Unlock()
	if busy != nil {
		<-busy.done
	}
	c.entries.Purge()
	c.closed, c.failure, err = true, nil, c.failure
	return err
}
