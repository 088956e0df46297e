package solver

// The best plan for a region is a shortest path. Layer i holds the states after
// i nodes: for each live tensor, the label it was produced in and those asked
// of it so far. An edge is a choice, and its length is the slack it adds. So a
// path's length bounds that of every way to finish it, as in A*, and paths that
// reach the slack of the plan in hand can be dropped.

import "slices"

// maxLayerSize bounds a layer's width times its live tensors, and so its memory.
const maxLayerSize = 1 << 21

// An outcome is what a search found out about a region.
type outcome struct {
	choices []int   // of the best plan with less slack than the limit, if any
	bound   float64 // no plan has less slack
	exact   bool    // no state was given up for lack of room or budget
	stuckAt int     // the node at which the states ran out, if they did
}

// A partial is the state of one live tensor. Number 0 stands for none.
type partial struct {
	demand demand
	rest   float64 // the least shifted cost, less the prices of the decided ports
	moves  int32   // where its moves start, one for each label; 0 until needed
}

// A move takes a partial across its next port.
type move struct {
	slack float64
	rest  float64
	next  int32 // -1 until needed
}

// A partialKey identifies a partial among those that one node creates.
type partialKey struct {
	port   int32
	demand demand
}

// A searcher holds the memory that searches reuse.
type searcher struct {
	*solver
	slotOf        []int // for each live tensor, its place in a state
	partials      []partial
	moves         []move
	known         map[partialKey]int32
	current, next layer
	trail         []pathEdge // of all layers so far
	ports         []livePort
	state         []int32
}

// A livePort is a port of the node at hand whose tensor is inner.
type livePort struct {
	*port
	slot  int
	start int32 // for a producer, the partial of the tensor not yet made
}

// search looks for the plan of r with the least slack below limit, keeping at
// most width states in a layer.
func (s *searcher) search(r region, limit float64, width int) outcome {
	slots := s.begin(r, limit)
	width = max(1, min(width, maxLayerSize/max(slots, 1)))
	givenUp, first := inf, 0 // first is the current layer's place in the trail
	for _, n := range r {
		s.next.reset(slots, width, limit)
		if !s.expand(&s.nodes[n], first) {
			return outcome{bound: min(givenUp, least(s.current.slacks))}
		}
		s.next.trim()
		if s.next.limit < limit {
			givenUp = min(givenUp, s.next.limit)
		}
		if len(s.next.slacks) == 0 {
			return outcome{bound: min(givenUp, limit), exact: givenUp == inf, stuckAt: n}
		}
		first, s.trail = len(s.trail), append(s.trail, s.next.steps...)
		s.current, s.next = s.next, s.current
	}

	// No tensor is alive at the end, so one state is left.
	slack := s.current.slacks[0]
	return outcome{choices: s.retrace(first, len(r)), bound: min(givenUp, slack), exact: givenUp >= slack}
}

// begin makes the current layer the one before r, and returns the size of a state.
func (s *searcher) begin(r region, limit float64) (slots int) {
	slots = s.assignSlots(r)
	s.partials, s.moves, s.trail = append(s.partials[:0], partial{}), append(s.moves[:0], move{}), s.trail[:0]
	s.state = append(s.state[:0], make([]int32, slots)...)
	s.current.reset(slots, 1, limit)
	s.current.insert(s.state, 0, pathEdge{})
	return slots
}

// retrace returns the choices of a path of that length, from its last edge's place in the trail.
func (s *searcher) retrace(last, length int) []int {
	choices := make([]int, length)
	for i := range slices.Backward(choices) {
		choices[i], last = s.trail[last].choice, s.trail[last].parent
	}
	return choices
}

// assignSlots places r's inner tensors in a state, and returns its size.
func (s *searcher) assignSlots(r region) (slots int) {
	var free []int
	for _, n := range r {
		for i := range s.nodes[n].ports {
			p := &s.nodes[n].ports[i]
			t := p.tensor.index
			if !s.inner[t] {
				continue
			}
			if p.isFirst() {
				if len(free) == 0 {
					free, slots = append(free, slots), slots+1
				}
				s.slotOf[t], free = free[len(free)-1], free[:len(free)-1]
			}
			if p.isLast() {
				free = append(free, s.slotOf[t])
			}
		}
	}
	return slots
}

// expand fills the next layer with every choice of n from every current
// state. It reports whether the budget lasted.
func (s *searcher) expand(n *node, first int) bool {
	s.enter(n)
	floor := least(n.costs)
	for i, base := range s.current.slacks {
		if s.exhausted() {
			return false
		}
		from := s.current.state(i)
		copy(s.state, from)
		s.steps += int64(len(from) + len(n.costs))
		for c, cost := range n.costs {
			slack := base + (cost - floor)
			if slack >= s.next.limit {
				continue
			}
			slack = s.cross(c, slack)
			if slack < s.next.limit {
				s.next.insert(s.state, slack, pathEdge{parent: first + i, choice: c})
				s.steps += int64(stepsPerState + 2*len(from))
			}
			for j := range s.ports {
				s.state[s.ports[j].slot] = from[s.ports[j].slot]
			}
			s.steps += 4 * int64(len(s.ports))
		}
	}
	return true
}

// enter prepares for the ports of n.
func (s *searcher) enter(n *node) {
	if s.known == nil || len(s.known) > 256 { // clearing takes as long as the map was ever large
		s.known = make(map[partialKey]int32)
	}
	clear(s.known)
	s.ports = s.ports[:0]
	for i := range n.ports {
		p := livePort{port: &n.ports[i]}
		if !s.inner[p.tensor.index] {
			continue
		}
		p.slot = s.slotOf[p.tensor.index]
		if p.isFirst() {
			p.start = s.newPartial(demand{}, p.tensor.floor())
		}
		s.ports = append(s.ports, p)
	}
}

// cross applies choice c to s.state and returns the new slack. It stops early
// once that reaches the limit.
func (s *searcher) cross(c int, slack float64) float64 {
	for i := range s.ports {
		p := &s.ports[i]
		id, l := s.state[p.slot], p.labels[c]
		if p.isFirst() {
			id = p.start
		}
		from := &s.partials[id]
		if from.moves == 0 {
			s.listMoves(from, p.port)
		}
		m := &s.moves[int(from.moves)+int(l)]
		slack += m.slack
		if slack >= s.next.limit {
			break
		}
		if m.next < 0 {
			key := partialKey{int32(i), from.demand.with(l)}
			m.next = s.known[key]
			if m.next == 0 {
				m.next = s.newPartial(key.demand, m.rest)
				s.known[key] = m.next
			}
		}
		s.state[p.slot] = m.next
	}
	return slack
}

func (s *searcher) newPartial(d demand, rest float64) int32 {
	s.partials = append(s.partials, partial{demand: d, rest: rest})
	s.steps += stepsPerState
	return int32(len(s.partials) - 1)
}

func (s *searcher) listMoves(from *partial, p *port) {
	from.moves = int32(len(s.moves))
	next := int32(-1)
	if p.isLast() {
		next = 0
	}
	for l, rest := range p.marginal(from.demand) {
		s.moves = append(s.moves, move{slack: p.prices[l] + rest - from.rest, rest: rest, next: next})
	}
}
