package dispatch

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// The host's buffers after the program's own: the arena, and then each input and each output.
const (
	arena = codegen.FirstBuffer + iota
	firstPort
)

// storage is memory that one or more values lie in.
type storage struct {
	buffer        task.Buffer
	offset, bytes int
	// live is the groups during which it must be kept.
	live task.Span
	// data is a constant's.
	data []byte
	// whole is the value whose layout it has, and shared says that others lie in parts of it.
	whole  *graph.Value
	shared bool
	// oneImage says that it holds one image at a time.
	oneImage bool
}

func (s *storage) inArena() bool {
	return s.data == nil && (s.buffer == arena || s.buffer == backend.Arena)
}

// place is where a value lies. Its operand's offset counts from the start of the storage.
type place struct {
	*storage
	lower.Operand
}

// placement decides which values share memory: a Concat's inputs with its result, a view with
// its input, an output with the caller's buffer, and a result with an operand that dies for it.
// It grants all that lower.Sharing promised the pass.
type placement struct {
	*graph.Graph
	groups   []group
	places   map[*graph.Value]place
	storages []*storage
	// dense holds the values that must be contiguous, and lastUse the last group to read each, or a view of it.
	dense   map[*graph.Value]bool
	lastUse map[*graph.Value]int
	// firstConcat holds the first Concat to read each value, which alone may hold it.
	firstConcat map[*graph.Value]*graph.Node
	// aliased holds the views whose output does alias their input.
	aliased map[*graph.Node]bool
}

func newPlacement(g *graph.Graph, groups []group) *placement {
	values := len(g.Nodes) + len(g.Inputs)
	p := &placement{
		Graph: g, groups: groups, places: make(map[*graph.Value]place, values), aliased: map[*graph.Node]bool{},
		dense: map[*graph.Value]bool{}, lastUse: make(map[*graph.Value]int, values), firstConcat: map[*graph.Value]*graph.Node{},
		storages: make([]*storage, 0, values),
	}
	p.findUses()
	for i, port := range slices.Concat(g.Inputs, g.Outputs) {
		v := port.Value
		switch {
		case v.Device == graph.CPU && (i < len(g.Inputs) || p.free(v)):
			p.own(v, firstPort+task.Buffer(i))
		case i < len(g.Inputs):
			p.own(v, backend.Arena).live.To = p.lastUse[v] + 1
		}
	}
	for _, port := range g.Outputs {
		if at, ok := p.places[port.Value]; ok && port.Value.Device == graph.CPU && isAlias(port.Value.Producer) {
			p.placeSource(port.Value.Producer, at)
		}
	}
	for _, n := range slices.Backward(g.Nodes) {
		p.placeParts(n)
	}
	for i, gr := range groups {
		for _, n := range p.nodes(gr) {
			p.placeOutputs(n, i)
		}
	}
	p.fitToLoops()
	return p
}

func (p *placement) nodes(gr group) []*graph.Node { return p.Nodes[gr.nodes.From:gr.nodes.To] }

func isView(n *graph.Node) bool { return n.Plan.Kernel == profiles.View }

// isAlias reports whether n is planned to give another view of its one input.
func isAlias(n *graph.Node) bool {
	if n == nil || len(n.Inputs) != 1 || !isView(n) {
		return false
	}
	_, concat := n.Op.(opr.Concat)
	return !concat
}

func isTransfer(n *graph.Node) bool {
	return len(n.Inputs) == 1 && len(n.Outputs) == 1 && n.Inputs[0].Device != n.Outputs[0].Device
}

func (p *placement) findUses() {
	for _, port := range p.Outputs {
		p.dense[port.Value], p.lastUse[port.Value] = true, len(p.groups)
	}
	for i, gr := range slices.Backward(p.groups) {
		for _, n := range p.nodes(gr) {
			stridedInputs, stridedOutputs := lower.Strided(n, isView(n) || isTransfer(n), isInterpreted(n))
			last := i
			for _, v := range n.Outputs {
				p.use(v, i, !stridedOutputs)
				if isView(n) {
					last = p.lastUse[v]
				}
				if isAlias(n) && p.dense[v] {
					stridedInputs = 0
				}
			}
			for j, v := range n.Inputs {
				p.use(v, last, j >= stridedInputs)
				if _, ok := n.Op.(opr.Concat); ok {
					p.firstConcat[v] = n
				}
			}
		}
	}
}

func (p *placement) use(v *graph.Value, group int, dense bool) {
	if dense {
		p.dense[v] = true
	}
	if group > p.lastUse[v] {
		p.lastUse[v] = group
	}
}

// free reports whether v has yet to be placed, and could be written anywhere.
func (p *placement) free(v *graph.Value) bool {
	if _, ok := p.places[v]; ok || v.Fused || v.Producer == nil {
		return false
	}
	_, constant := v.Producer.Op.(opr.Constant)
	return !constant && (!isTransfer(v.Producer) || !isConstant(v.Producer.Inputs[0]))
}

// isConstant reports whether v is a constant, or a view or a transfer of one.
func isConstant(v *graph.Value) bool {
	for v.Producer != nil && len(v.Producer.Inputs) == 1 && (isView(v.Producer) || isTransfer(v.Producer)) {
		v = v.Producer.Inputs[0]
	}
	return v.Producer != nil && len(v.Producer.Inputs) == 0
}

// own gives v storage of its own.
func (p *placement) own(v *graph.Value, buffer task.Buffer) place {
	o := lower.Whole(v.Type, buffer)
	if buffer == arena && !p.dense[v] && len(v.Shape) == 4 {
		unalias(&o, v.Format)
	}
	s := &storage{buffer: buffer, bytes: o.Span() * v.DType.Size(), whole: v}
	p.storages = append(p.storages, s)
	p.places[v] = place{s, o}
	return p.places[v]
}

// unalias widens a stride that kernels walk along if it is a multiple of many cache lines.
func unalias(o *lower.Operand, f formats.Format) {
	const suspect = 1024
	size, strides := o.DType.Size(), &o.Strides
	switch {
	case f[:4] == formats.NCHW && o.Block > 1 && strides[formats.C]*size%suspect == 0:
		strides[formats.C] = task.RoundUp(task.Unaliased(strides[formats.C], size), o.Block)
		strides[formats.N] = strides[formats.C] * task.CeilDiv(o.Shape[formats.C], o.Block)
	case f == formats.NHWC && strides[formats.W]*size%suspect == 0:
		strides[formats.W] = task.Unaliased(strides[formats.W], size)
		strides[formats.H] = strides[formats.W] * o.Shape[formats.W]
		strides[formats.N] = strides[formats.H] * o.Shape[formats.H]
	}
}

func arenaOf(v *graph.Value) task.Buffer {
	if v.Device == graph.CPU {
		return arena
	}
	return backend.Arena
}

// placeParts has the producers of a Concat's inputs write straight into its result.
func (p *placement) placeParts(n *graph.Node) {
	concat, ok := n.Op.(opr.Concat)
	if !ok || n.Outputs[0].Fused || isInterpreted(n) {
		return
	}
	out, placed := p.places[n.Outputs[0]]
	if !placed {
		out = p.own(n.Outputs[0], arenaOf(n.Outputs[0]))
	}
	parts, _ := lower.Parts(concat, lower.Dense(graph.Types(n.Inputs), 0), out.Operand)
	for i, part := range parts {
		if p.firstConcat[n.Inputs[i]] == n {
			p.placeAt(n.Inputs[i], place{out.storage, part})
		}
	}
}

// placeAt has v's producer write it to a place, if that costs no copy.
func (p *placement) placeAt(v *graph.Value, at place) bool {
	if !p.free(v) || !at.Usable(p.dense[v]) || isAlias(v.Producer) && !p.placeSource(v.Producer, at) {
		return false
	}
	p.places[v], at.shared = at, true
	return true
}

// placeSource places the input of a view so that its output lies at a place.
func (p *placement) placeSource(view *graph.Node, at place) bool {
	in := lower.Whole(view.Inputs[0].Type, at.Buffer)
	out, ok := lower.Alias(view.Op, in, view.Outputs[0].Type)
	in.Offset = at.Offset
	if !ok || out.Span() != in.Span() || at.Span() != in.Span() || !p.placeAt(view.Inputs[0], place{at.storage, in}) {
		return false
	}
	p.aliased[view] = true
	return true
}

func (p *placement) placeOutputs(n *graph.Node, at int) {
	for _, v := range n.Outputs {
		if v.Fused {
			continue
		}
		if _, ok := p.places[v]; !ok && !p.alias(n, v) && !p.reuseInPlace(n, v, at) {
			p.own(v, arenaOf(v))
		}
		s := p.places[v].storage
		if s.live.Len() == 0 {
			s.live.From = at
		}
		s.live.To = max(s.live.To, p.lastUse[v]+1)
	}
}

// alias makes v a view of a constant or of the node's input.
func (p *placement) alias(n *graph.Node, v *graph.Value) bool {
	if constant, ok := n.Op.(opr.Constant); ok {
		p.own(v, arenaOf(v)).data = constant.Value.To(v.Format).Data
		if p.places[v].data == nil { // nil would mean no constant
			p.places[v].data = []byte{}
		}
		return true
	}
	if len(n.Inputs) != 1 || n.Inputs[0].Fused {
		return false
	}
	in := p.places[n.Inputs[0]]
	if isTransfer(n) && in.data != nil {
		p.own(v, arenaOf(v)).data = in.data[in.Offset:][:n.Inputs[0].Bytes()]
		return true
	}
	if !isView(n) || isTransfer(n) {
		return false
	}
	view, ok := lower.Alias(n.Op, in.Operand, v.Type)
	if !ok || !view.Usable(p.dense[v]) {
		return false
	}
	p.places[v], in.shared, p.aliased[n] = place{in.storage, view}, true, true
	return true
}

// reuseInPlace writes v over an elementwise operand of the same type that nothing else will read,
// whose lines are in the cache already.
func (p *placement) reuseInPlace(n *graph.Node, v *graph.Value, at int) bool {
	if _, ok := n.Op.(opr.Chained); !ok || v.Device != graph.CPU || isInterpreted(n) {
		return false
	}
	_, elementwise := n.Op.(opr.Elemwise)
	_, normalizes := n.Op.(opr.Normalize) // which has read all of a fibre before it writes any
	for i, operand := range n.Inputs {
		old, placed := p.places[operand]
		if !placed || i == 0 && !elementwise && !normalizes || !operand.Equal(v.Type) || !old.inArena() || old.shared || old.live.To != at+1 || !old.Usable(p.dense[v]) {
			continue
		}
		reads := 0
		for _, reader := range p.nodes(p.groups[at]) {
			for _, in := range reader.Inputs {
				if in == operand {
					reads++
				}
			}
		}
		if reads == 1 {
			p.places[v] = old
			return true
		}
	}
	return false
}

// fitToLoops shrinks what lives within one loop over images to a single image, and keeps
// whatever else a loop touches for all of it.
func (p *placement) fitToLoops() {
	for _, s := range p.storages {
		if !s.inArena() || s.live.Len() == 0 {
			continue
		}
		first, last := p.groups[s.live.From].loop, task.Span{}
		if s.live.To <= len(p.groups) {
			last = p.groups[s.live.To-1].loop
		}
		s.oneImage = first.Len() > 0 && first == last
		if s.oneImage {
			image := p.places[s.whole].Operand
			image.Strides[formats.N] = 0
			s.bytes = image.Span() * image.DType.Size()
			continue
		}
		if first.Len() > 0 {
			s.live.From = first.From
		}
		s.live.To = max(s.live.To, last.To)
	}
}

// operand returns where v lies, once offsets are allocated.
func (p *placement) operand(v *graph.Value) lower.Operand {
	at := p.places[v]
	o := at.Operand
	o.Buffer, o.Offset = at.buffer, at.offset+o.Offset
	if at.buffer == backend.Arena {
		o.Data = at.data
	}
	if at.oneImage {
		o.Strides[formats.N] = 0
	}
	return o
}
