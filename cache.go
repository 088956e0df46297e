package layoutopt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/dispatch"
)

// programCache holds a session's programs by their shapes, and evicts the least recently used.
type programCache struct {
	limit  int
	shared dispatch.Shared
	// open is read-locked from acquire to release, so that close waits.
	open   sync.RWMutex
	closed bool

	mu       sync.Mutex
	programs map[string]*cachedProgram
	clock    uint64
	// compiled is nil, or is closed when the compilation in progress ends. There is one at a time:
	// each builds on the weights of the last, and tuning needs the processor to itself.
	compiled chan struct{}
	// failure holds the errors of closing evicted programs, for close to return.
	failure error
}

type cachedProgram struct {
	*Program
	// reads holds, for each of its inputs, which of the session's it is.
	reads    []int
	users    int
	lastUsed uint64
}

// pick returns those of a session's inputs that the program reads.
func (p *cachedProgram) pick(inputs []*Tensor) []*Tensor {
	if len(p.reads) == len(inputs) && slices.IsSorted(p.reads) {
		return inputs
	}
	picked := make([]*Tensor, len(p.reads))
	for i, read := range p.reads {
		picked[i] = inputs[read]
	}
	return picked
}

func newProgramCache(limit int) *programCache {
	return &programCache{limit: cmp.Or(limit, defaultMaxPrograms), programs: map[string]*cachedProgram{}}
}

// acquire returns the program of a key, which stays until release. A failure is not kept, so
// one caller's cancellation does not reach those that waited for the same key.
func (c *programCache) acquire(ctx context.Context, key []byte, compile func() (*cachedProgram, error)) (p *cachedProgram, err error) {
	c.open.RLock()
	defer func() {
		if p == nil {
			c.open.RUnlock()
		}
	}()
	if c.closed {
		return nil, dispatch.ErrClosed
	}
	for {
		p, compiled := c.find(key)
		if p != nil {
			return p, nil
		}
		if compiled == nil {
			return c.add(string(key), compile)
		}
		select {
		case <-compiled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// find returns a program, or else what to wait for. If it returns neither, the caller must call add.
func (c *programCache) find(key []byte) (*cachedProgram, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.programs[string(key)]; p != nil {
		p.users++
		return p, nil
	}
	if c.compiled != nil {
		return nil, c.compiled
	}
	c.compiled = make(chan struct{})
	return nil, nil
}

func (c *programCache) add(key string, compile func() (*cachedProgram, error)) (p *cachedProgram, err error) {
	defer func() { // even if one of the user's callbacks panics
		c.mu.Lock()
		defer c.mu.Unlock()
		if p != nil {
			p.users, c.programs[key] = 1, p
		}
		close(c.compiled)
		c.compiled = nil
	}()
	return compile()
}

func (c *programCache) release(p *cachedProgram) {
	defer c.open.RUnlock()
	c.mu.Lock()
	c.clock++
	p.users, p.lastUsed = p.users-1, c.clock
	evicted := c.evict()
	c.mu.Unlock()
	for _, p := range evicted {
		err := p.Close()
		c.mu.Lock()
		c.failure = cmp.Or(c.failure, err)
		c.mu.Unlock()
	}
}

// evict removes idle programs while there are too many. Those in use may keep the cache over its limit.
func (c *programCache) evict() (evicted []*cachedProgram) {
	for len(c.programs) > c.limit {
		var oldest *cachedProgram
		var oldestKey string
		for key, p := range c.programs {
			if p.users == 0 && (oldest == nil || p.lastUsed < oldest.lastUsed) {
				oldest, oldestKey = p, key
			}
		}
		if oldest == nil {
			break
		}
		delete(c.programs, oldestKey)
		evicted = append(evicted, oldest)
	}
	return evicted
}

func (c *programCache) close() error {
	c.open.Lock()
	defer c.open.Unlock()
	err := c.failure
	for _, p := range c.programs {
		err = errors.Join(err, p.Close())
	}
	c.closed, c.programs, c.failure = true, nil, nil
	return errors.Join(err, c.shared.Close())
}
