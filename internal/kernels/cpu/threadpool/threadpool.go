// Package threadpool shares the steps of compiled programs between threads.
package threadpool

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
)

// Pool is the threads that share a run's steps. The caller of Run is worker 0.
//
// Each worker has the same run of every step's parts, so the same rows stay on the same core. But a part is
// claimed, not assigned: whoever has finished takes those that nobody has begun, so a worker that
// is asleep or has no core holds up no one. Waiting spins for a while, and then sleeps.
type Pool struct {
	size int
	// taken is held by the run that the pool works for. buffers has a table for each worker.
	taken   sync.Mutex
	program *codegen.Program
	step    int
	buffers [][][]byte
	// labels, if not nil, holds those of runtime/pprof for the step.
	labels  atomic.Pointer[context.Context]
	workers []worker
	started sync.Once
	stopped sync.WaitGroup

	_ [raw.CacheLine]byte
	// epoch counts the steps shared so far in its high half, and the latest's parts in its low.
	epoch   atomic.Uint64
	running atomic.Bool
	closing atomic.Bool
	_       [raw.CacheLine]byte
	// pending counts the parts not yet done, and failure holds the error of one.
	pending atomic.Int32
	failure atomic.Pointer[error]
	_       [raw.CacheLine]byte
	claims  []claim
}

type worker struct {
	asleep atomic.Bool
	wakeup chan struct{}
	_      [raw.CacheLine]byte
}

// claim holds the last epoch for which a part was taken.
type claim struct {
	atomic.Uint64
	_ [raw.CacheLine]byte
}

// How long a worker spins for the next step of a run, and for the next run.
const (
	spinInRun       = time.Millisecond
	spinBetweenRuns = 50 * time.Microsecond
)

// New returns a pool of so many workers, for programs that were built for at most so many threads.
// Its threads start with the first run that joins it.
func New(size, threads int) *Pool {
	t := &Pool{size: size, workers: make([]worker, size), claims: make([]claim, threads*codegen.PartsPerThread)}
	for i := range t.workers {
		t.workers[i].wakeup = make(chan struct{}, 1)
	}
	return t
}

// Size returns the number of workers.
func (t *Pool) Size() int { return t.size }

// Join reports whether the pool is free to work on a program. If so, Leave must follow.
func (t *Pool) Join(program *codegen.Program, buffers [][][]byte) bool {
	if t.size == 1 || !t.taken.TryLock() {
		return false
	}
	t.program, t.buffers = program, buffers
	t.running.Store(true)
	t.started.Do(func() {
		for i := 1; i < t.size; i++ {
			t.stopped.Go(func() { t.serve(i) })
		}
	})
	return true
}

// Label gives the workers the runtime/pprof labels of ctx, from the next step on.
func (t *Pool) Label(ctx context.Context) { t.labels.Store(&ctx) }

// Leave frees the pool for another run.
func (t *Pool) Leave() {
	t.program, t.buffers = nil, nil
	t.running.Store(false)
	t.taken.Unlock()
}

// Stop ends the threads. No run may have joined, or join later.
func (t *Pool) Stop() {
	t.closing.Store(true)
	for i := range t.workers {
		t.workers[i].wake()
	}
	t.stopped.Wait()
}

// Run runs a step of the program that has joined. spent is as in codegen.Program.Run, for the parts that the caller takes.
func (t *Pool) Run(step int, spent []time.Duration) error {
	parts := t.program.Parts(step)
	t.step = step
	t.pending.Store(int32(parts))
	epoch := (t.epoch.Load()>>32+1)<<32 | uint64(parts)
	t.epoch.Store(epoch)
	for i := 1; i < min(parts, t.size); i++ {
		t.workers[i].wake()
	}
	t.work(0, epoch, spent)
	t.await(0, func() bool { return t.pending.Load() == 0 })
	if t.failure.Load() != nil {
		return *t.failure.Swap(nil)
	}
	return nil
}

func (t *Pool) serve(me int) {
	var seen uint64
	for {
		t.await(me, func() bool { return t.epoch.Load() != seen || t.closing.Load() })
		if t.closing.Load() {
			return
		}
		seen = t.epoch.Load()
		labels := t.labels.Load()
		if labels != nil {
			pprof.SetGoroutineLabels(*labels)
		}
		t.work(me, seen, nil)
	}
}

// work does the worker's own parts of a step, and then any that are still free, from the far end of their runs.
func (t *Pool) work(me int, epoch uint64, spent []time.Duration) {
	parts := int(uint32(epoch))
	each := (parts + t.size - 1) / t.size
	first := min(me*each, parts)
	own := min(each, parts-first)
	for i := range parts {
		part := first + i
		if i >= own {
			part = (first + parts - 1 - (i - own)) % parts
		}
		// The epoch is read after the claim, so that a late worker cannot act on a step that is over.
		last := t.claims[part].Load()
		if last == epoch || t.epoch.Load() != epoch || !t.claims[part].CompareAndSwap(last, epoch) {
			continue
		}
		if err := t.runPart(me, part, spent); err != nil {
			t.failure.Store(new(err))
		}
		if t.pending.Add(-1) == 0 && me != 0 {
			t.workers[0].wake()
		}
	}
}

// runPart survives a panic, since the others wait for the part to be counted as done.
func (t *Pool) runPart(me, part int, spent []time.Duration) (err error) {
	defer panics.Catch(&err)
	return t.program.Run(t.step, part, t.buffers[me], spent)
}

// await returns once ready does.
func (t *Pool) await(me int, ready func() bool) {
	const spinsPerLook = 256
	var since time.Time
	for spins := 1; !ready(); spins++ {
		jit.Pause()
		if spins%spinsPerLook != 0 {
			continue
		}
		spinTime := spinBetweenRuns
		if t.running.Load() {
			spinTime = spinInRun
		}
		if since.IsZero() {
			since = time.Now()
		} else if time.Since(since) > spinTime {
			t.workers[me].sleep(ready)
			since = time.Time{}
		} else if spins%(16*spinsPerLook) == 0 {
			runtime.Gosched() // the one awaited may be waiting for this thread
		}
	}
}

func (m *worker) sleep(ready func() bool) {
	m.asleep.Store(true)
	if !ready() || !m.asleep.CompareAndSwap(true, false) {
		<-m.wakeup
	}
}

func (m *worker) wake() {
	if m.asleep.Load() && m.asleep.CompareAndSwap(true, false) {
		m.wakeup <- struct{}{}
	}
}
