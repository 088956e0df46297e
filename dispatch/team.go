package dispatch

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
)

// team is the threads that share a run's steps. The caller of Run is member 0.
//
// Part i of every step goes to member i, so the same rows stay on the same core. But a part is
// claimed, not assigned: whoever has finished takes those that nobody has begun, so a member that
// is asleep or has no core holds up no one. Waiting spins for a while, and then sleeps.
type team struct {
	program *codegen.Program
	size    int
	// taken is held by the run that the team works for, whose tables are buffers.
	taken   sync.Mutex
	buffers [][][]byte
	members []member
	started sync.Once
	stopped sync.WaitGroup

	_ [raw.CacheLine]byte
	// ticket counts the steps shared so far in its high half, and has the latest's number in its low.
	ticket  atomic.Uint64
	running atomic.Bool
	closing atomic.Bool
	_       [raw.CacheLine]byte
	// pending counts the parts not yet done, and failure holds the error of one.
	pending atomic.Int32
	failure atomic.Pointer[error]
	_       [raw.CacheLine]byte
	claims  []claim
}

type member struct {
	asleep atomic.Bool
	alarm  chan struct{}
	_      [raw.CacheLine]byte
}

// claim holds the last ticket for which a part was taken.
type claim struct {
	atomic.Uint64
	_ [raw.CacheLine]byte
}

// How long a member spins for the next step of a run, and for the next run.
const (
	patienceInRun       = time.Millisecond
	patienceBetweenRuns = 50 * time.Microsecond
)

func newTeam(program *codegen.Program, size, parts int) *team {
	t := &team{program: program, size: size, members: make([]member, size), claims: make([]claim, parts)}
	for i := range t.members {
		t.members[i].alarm = make(chan struct{}, 1)
	}
	return t
}

// join reports whether the team is free to work on these buffers. If so, leave must follow.
func (t *team) join(buffers [][][]byte) bool {
	if t.size == 1 || !t.taken.TryLock() {
		return false
	}
	t.buffers = buffers
	t.running.Store(true)
	t.started.Do(func() {
		for i := 1; i < t.size; i++ {
			t.stopped.Go(func() { t.serve(i) })
		}
	})
	return true
}

func (t *team) leave() {
	t.running.Store(false)
	t.taken.Unlock()
}

func (t *team) stop() {
	t.closing.Store(true)
	for i := range t.members {
		t.members[i].wake()
	}
	t.stopped.Wait()
}

// share runs a step. spent is as in codegen.Program.Run, for the parts that the caller takes.
func (t *team) share(step int, spent []time.Duration) error {
	parts := t.program.Parts(step)
	t.pending.Store(int32(parts))
	ticket := (t.ticket.Load()>>32+1)<<32 | uint64(step)
	t.ticket.Store(ticket)
	for i := 1; i < min(parts, t.size); i++ {
		t.members[i].wake()
	}
	t.work(0, ticket, spent)
	t.await(0, func() bool { return t.pending.Load() == 0 })
	if t.failure.Load() != nil {
		return *t.failure.Swap(nil)
	}
	return nil
}

func (t *team) serve(me int) {
	var seen uint64
	for {
		t.await(me, func() bool { return t.ticket.Load() != seen || t.closing.Load() })
		if t.closing.Load() {
			return
		}
		seen = t.ticket.Load()
		t.work(me, seen, nil)
	}
}

// work does the member's own part of a step, and then any that are still free.
func (t *team) work(me int, ticket uint64, spent []time.Duration) {
	step := int(uint32(ticket))
	for i, parts := 0, t.program.Parts(step); i < parts; i++ {
		part := (me + i) % parts
		// The ticket is read after the claim, so that a late member cannot act on a step that is over.
		last := t.claims[part].Load()
		if last == ticket || t.ticket.Load() != ticket || !t.claims[part].CompareAndSwap(last, ticket) {
			continue
		}
		if err := t.program.Run(step, part, t.buffers[me], spent); err != nil {
			t.failure.Store(new(err))
		}
		if t.pending.Add(-1) == 0 && me != 0 {
			t.members[0].wake()
		}
	}
}

// await returns once ready does.
func (t *team) await(me int, ready func() bool) {
	const spinsPerLook = 256
	var since time.Time
	for spins := 1; !ready(); spins++ {
		if jit.Pause(); spins%spinsPerLook != 0 {
			continue
		}
		patience := patienceBetweenRuns
		if t.running.Load() {
			patience = patienceInRun
		}
		if since.IsZero() {
			since = time.Now()
		} else if time.Since(since) > patience {
			t.members[me].sleep(ready)
			since = time.Time{}
		} else if spins%(16*spinsPerLook) == 0 {
			runtime.Gosched() // the one awaited may be waiting for this thread
		}
	}
}

func (m *member) sleep(ready func() bool) {
	m.asleep.Store(true)
	if !ready() || !m.asleep.CompareAndSwap(true, false) {
		<-m.alarm
	}
}

func (m *member) wake() {
	if m.asleep.Load() && m.asleep.CompareAndSwap(true, false) {
		m.alarm <- struct{}{}
	}
}
