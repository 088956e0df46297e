package region

import (
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/unique"
	"github.com/layoutopt/layoutopt/opr"
)

// Kernel is what a plan names for an If or a Loop.
const Kernel = "control"

// IsControl reports whether n is an If or a Loop.
func IsControl(n *graph.Node) bool {
	switch n.Op.(type) {
	case opr.If, opr.While:
		return true
	default:
		return false
	}
}

type flattener struct {
	g                     *graph.Graph
	nodeNames, valueNames unique.Names
	// constants is nil unless Ifs are folded. It has nil for a value that is not constant.
	constants map[*graph.Value]*graph.Tensor
	// replaced holds what to read in place of the outputs of a folded If, and of its branch's inputs.
	replaced map[*graph.Value]*graph.Value
}

// Flatten puts borders and the nodes of its bodies in the place of each If and Loop of g, which must be well formed.
// With fold, an If whose condition is constant just gives way to its branch. One of a node's Exits takes its name.
func Flatten(g *graph.Graph, fold bool) {
	if !slices.ContainsFunc(g.Nodes, IsControl) {
		return
	}
	f := flattener{g: g, nodeNames: unique.Names{}, valueNames: unique.Names{}, replaced: map[*graph.Value]*graph.Value{}}
	if fold {
		f.constants = map[*graph.Value]*graph.Tensor{}
		g.Prune()
	}
	for _, n := range g.AllNodes() {
		f.nodeNames[n.Name] = true
	}
	f.claim(g)
	nodes := g.Nodes
	g.Nodes = nil
	f.add(nodes, place{frequency: 1})
	for i, port := range g.Outputs {
		g.Outputs[i].Value = f.current(port.Value)
	}
}

// claim gives the values of a graph or a body names that no earlier one has.
func (f *flattener) claim(g *graph.Graph) {
	for _, port := range g.Inputs {
		port.Value.Name = f.valueNames.Fresh(port.Value.Name)
	}
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			v.Name = f.valueNames.Fresh(v.Name)
		}
	}
}

func (f *flattener) current(v *graph.Value) *graph.Value {
	w := f.replaced[v]
	if w != nil {
		return w
	}
	return v
}

func (f *flattener) add(nodes []*graph.Node, at place) {
	for _, n := range nodes {
		for i, v := range n.Inputs {
			n.Inputs[i] = f.current(v)
		}
		if !IsControl(n) {
			f.g.Nodes = append(f.g.Nodes, n)
			continue
		}
		for _, body := range n.Bodies() {
			body.Prune()
			f.claim(body)
		}
		if !f.fold(n, at) {
			f.layOut(n, at)
		}
	}
}

func (f *flattener) layOut(n *graph.Node, at place) {
	fr := &frame{node: n, bodies: n.Bodies(), outer: at.body, frequency: at.frequency * Runs(n), outerFrequency: at.frequency}
	var links []*graph.Value
	for i, operand := range n.Inputs {
		b, inside := &border{frame: fr, index: i}, []*graph.Value{}
		for _, body := range fr.bodies {
			inside = append(inside, body.Inputs[i].Value)
		}
		if b.carries() {
			link := new(*inside[0])
			link.Name = f.valueNames.Fresh(link.Name + "/link")
			inside, links = append(inside, link), append(links, link)
		}
		f.addBorder(f.nodeNames.Fresh(n.Name+"/in"+strconv.Itoa(i)), b, []*graph.Value{operand}, inside)
	}
	for _, body := range fr.bodies {
		f.add(body.Nodes, place{body, fr.frequency})
	}
	named := 0
	if len(links) > 0 && len(n.Outputs) > 1 { // a loop's first output is only its condition
		named = 1
	}
	for i, result := range n.Outputs {
		b, name := &border{frame: fr, exit: true, index: i}, n.Name
		inside := lists.Map(fr.bodies, func(body *graph.Graph) *graph.Value { return f.current(body.Outputs[i].Value) })
		if b.carries() {
			inside = append(inside, links[i])
		}
		if i != named {
			name = f.nodeNames.Fresh(n.Name + "/out" + strconv.Itoa(i))
		}
		f.addBorder(name, b, inside, []*graph.Value{result})
	}
}

func (f *flattener) addBorder(name string, b *border, inputs, outputs []*graph.Value) {
	b.in, b.out = graph.Types(inputs), graph.Types(outputs)
	n := &graph.Node{Name: name, Op: b, Inputs: inputs, Outputs: outputs, Plan: b.node.Plan}
	if f.g.Target != "" {
		n.Plan.Format = formats.Plain(inputs[0].Format)
	}
	for _, v := range outputs {
		v.Producer = n
	}
	f.g.Nodes = append(f.g.Nodes, n)
}

// fold adds the branch that an If is sure to take, if there is one.
func (f *flattener) fold(n *graph.Node, at place) bool {
	op, isIf := n.Op.(opr.If)
	if !isIf || f.constants == nil || f.constant(n.Inputs[0]) == nil {
		return false
	}
	taken, err := op.Branch(f.constant(n.Inputs[0]).Data[0] != 0)
	if err != nil {
		return false
	}
	body := op.Bodies()[taken]
	for i, port := range body.Inputs {
		f.replaced[port.Value] = n.Inputs[i]
	}
	f.add(body.Nodes, at)
	for i, port := range body.Outputs {
		f.replaced[n.Outputs[i]] = f.current(port.Value)
	}
	return true
}

// constant returns the elements of a small value that depends on no input, or else nil.
func (f *flattener) constant(v *graph.Value) *graph.Tensor {
	const mostBytes = 4 << 10
	t, known := f.constants[v]
	n := v.Producer
	if known || n == nil || IsBorder(n) || v.Dynamic || v.Bytes() > mostBytes {
		return t
	}
	f.constants[v] = nil
	in := make([]*graph.Tensor, len(n.Inputs))
	for i, operand := range n.Inputs {
		in[i] = f.constant(operand)
		if in[i] == nil {
			return nil
		}
	}
	out, _ := n.Eval(in) // a fault is left for the run
	for i, t := range out {
		f.constants[n.Outputs[i]] = t
	}
	return f.constants[v]
}

// Nest undoes Flatten on a graph that has since been planned. It returns the node that each border was part of, by name.
func Nest(g *graph.Graph) map[string]*graph.Node {
	places, owners := placesOf(g), map[string]*graph.Node{}
	nodes, copies := map[*graph.Graph][]*graph.Node{}, map[*frame]*frame{}
	for _, n := range g.Nodes {
		b := borderOf(n)
		if b == nil {
			var body *graph.Graph
			if len(n.Outputs) > 0 {
				body = places[n.Outputs[0]].body
			}
			nodes[body] = append(nodes[body], n)
			continue
		}
		if copies[b.frame] == nil {
			copies[b.frame] = b.plannedCopy(g)
		}
		own := border{frame: copies[b.frame], exit: b.exit, index: b.index}
		owners[n.Name] = own.node
		own.connect(n)
		if b.exit && b.index == 0 {
			nodes[b.outer] = append(nodes[b.outer], own.node)
		}
	}
	g.Nodes = nodes[nil]
	for given, own := range copies {
		for i, body := range own.bodies {
			body.Nodes = nodes[given.bodies[i]]
		}
	}
	return owners
}

// plannedCopy returns a node and bodies for one plan to fill in. Other plans of the same flat graph share f.
func (f *frame) plannedCopy(g *graph.Graph) *frame {
	own := &frame{node: new(*f.node)}
	for _, given := range f.bodies {
		body := new(*given)
		body.Inputs, body.Outputs = slices.Clone(body.Inputs), slices.Clone(body.Outputs)
		body.Target, body.ISA, body.GPU, body.Precision = g.Target, g.ISA, g.GPU, g.Precision
		own.bodies = append(own.bodies, body)
	}
	n := own.node
	n.Op, n.Inputs, n.Outputs = n.Op.(graph.Control).WithBodies(own.bodies), slices.Clone(n.Inputs), slices.Clone(n.Outputs)
	n.Plan = graph.Plan{Format: formats.Plain(formats.NCHW), Device: graph.CPU, Kernel: Kernel}
	return own
}

// connect gives the values on both sides of a border to its frame's node and bodies.
func (b *border) connect(n *graph.Node) {
	if b.exit {
		b.node.Outputs[b.index], n.Outputs[0].Producer = n.Outputs[0], b.node
	} else {
		b.node.Inputs[b.index] = n.Inputs[0]
	}
	for i, body := range b.bodies {
		if b.exit {
			body.Outputs[b.index] = graph.Port{Name: body.Outputs[b.index].Name, Value: n.Inputs[i]}
		} else {
			body.Inputs[b.index], n.Outputs[i].Producer = graph.Port{Name: n.Outputs[i].Name, Value: n.Outputs[i]}, nil
		}
	}
}
