package dispatch

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/threadpool"
)

// Shared is what the programs of one model at several shapes have in common on the CPU: packed
// weights and routines, each kept once for as long as a program uses it, and the threads and arenas.
// The zero value is ready, and is safe for concurrent use. Programs that share are compiled one at a time.
//
// Such a program lets go of its graph's operators, and so of their weights. Its Graph has only the
// ports and each node's name and plan, and Observe shows nothing that a kernel computes.
type Shared struct {
	compiling sync.Mutex
	store     codegen.Store
	choices   map[string]catalog.Choice
	outlines  map[outlineKey]*graph.Node
	pools     map[[2]int]*threadpool.Pool

	mu     sync.Mutex
	arenas [][]byte // that no run has
	// arenaBytes counts those that runs have too.
	arenaBytes atomic.Int64
}

// Close frees the threads and the arenas. The programs must be closed first.
func (s *Shared) Close() (err error) {
	defer panics.Catch(&err)
	s.compiling.Lock()
	defer s.compiling.Unlock()
	for _, pool := range s.pools {
		pool.Stop()
	}
	s.pools = nil
	return s.trim()
}

// Bytes returns what s holds.
func (s *Shared) Bytes() (weights, code, arenas int64) {
	weights, code = s.store.Bytes()
	return weights, code, s.arenaBytes.Load()
}

// Trim frees the arenas that no run has, and the routines that no program has.
func (s *Shared) Trim() (err error) {
	defer panics.Catch(&err)
	s.compiling.Lock()
	defer s.compiling.Unlock()
	return s.trim()
}

func (s *Shared) trim() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, arena := range s.arenas {
		s.arenaBytes.Add(-int64(len(arena)))
		err = errors.Join(err, pages.Free(arena))
	}
	s.arenas = nil
	return errors.Join(err, s.store.Close())
}

func (s *Shared) pool(size, threads int) *threadpool.Pool {
	if s.pools == nil {
		s.pools = map[[2]int]*threadpool.Pool{}
	}
	key := [2]int{size, threads}
	if s.pools[key] == nil {
		s.pools[key] = threadpool.New(size, threads)
	}
	return s.pools[key]
}

// takeArena returns the least idle arena that is large enough. If there is none, a new one takes
// the place of a smaller, so there are never more than there have been runs at once.
func (s *Shared) takeArena(size int) ([]byte, error) {
	s.mu.Lock()
	var arena []byte
	if len(s.arenas) > 0 {
		i, _ := slices.BinarySearchFunc(s.arenas, size, byLength)
		i = min(i, len(s.arenas)-1)
		arena = s.arenas[i]
		s.arenas = slices.Delete(s.arenas, i, i+1)
	}
	s.mu.Unlock()
	if len(arena) >= size {
		return arena, nil
	}
	if err := pages.Free(arena); err != nil {
		return nil, err
	}
	s.arenaBytes.Add(-int64(len(arena)))
	arena, err := pages.Alloc(size)
	s.arenaBytes.Add(int64(len(arena)))
	pages.Populate(arena, 0, len(arena)) // since a request is waiting
	return arena, err
}

func (s *Shared) giveArena(arena []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := slices.BinarySearchFunc(s.arenas, len(arena), byLength)
	s.arenas = slices.Insert(s.arenas, i, arena)
}

func byLength(arena []byte, size int) int { return len(arena) - size }

// leastSharedConstant is the size from which a constant is read where it lies, and not copied into each program.
const leastSharedConstant = 32 << 10

// placeConstant gives a constant on the host its buffer.
func (c *compiler) placeConstant(s *storage) {
	p := c.program
	if c.Shared != nil && len(s.data) >= leastSharedConstant {
		s.buffer, s.offset = p.buffers(), 0
		p.constants = append(p.constants, s.data)
		return
	}
	s.buffer, s.offset = c.builder.Constant(s.data)
}

// outline is what is left of an operator that has been compiled.
type outline struct{ kind string }

func (o outline) Kind() string { return o.kind }

func (outline) Infer([]graph.Type) ([]graph.Type, error) {
	return nil, errors.New("the operator has been compiled, and is gone")
}

// An outlineKey is all that is left of a node that has been compiled.
type outlineKey struct {
	name, kind string
	plan       graph.Plan
}

// mostOutlines bounds the nodes that are kept for programs to come.
const mostOutlines = 1 << 14

// keepOutline drops all of the graph that a run does not read. The program must have the graph to itself.
// The programs of one plan share their nodes, which leaves the collector much less to scan.
func (p *Program) keepOutline(s *Shared) {
	if s.outlines == nil || len(s.outlines) > mostOutlines {
		s.outlines = map[outlineKey]*graph.Node{}
	}
	keepsValues := false
	for i, n := range p.graph.Nodes {
		if isInterpreted(n) && len(n.Inputs) > 0 {
			keepsValues = true
			continue
		}
		key := outlineKey{n.Name, n.Op.Kind(), n.Plan}
		bare := s.outlines[key]
		if bare == nil {
			bare = &graph.Node{Name: n.Name, Op: outline{key.kind}, Plan: n.Plan}
			s.outlines[key] = bare
		}
		for _, v := range n.Outputs {
			v.Producer = nil
		}
		*n, p.graph.Nodes[i] = graph.Node{}, bare
	}
	// A clone's values lie in one block, which its ports would keep alive.
	for _, ports := range [][]graph.Port{p.graph.Inputs, p.graph.Outputs} {
		for i := 0; !keepsValues && i < len(ports); i++ {
			ports[i].Value = new(*ports[i].Value)
		}
	}
}
