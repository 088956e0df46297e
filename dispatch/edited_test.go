package dispatch

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestEditedPlans(t *testing.T) {
	t.Parallel()
	ran, refused := 0, 0
	for seed := range uint64(machine{}.rounds(24)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, script := rand.New(rand.NewPCG(seed, 2)), make([]byte, 150)
			for i := range script {
				script[i] = byte(r.Uint32())
			}
			a, b := editPlan(t, seed, script)
			ran, refused = ran+a, refused+b
		})
	}
	t.Logf("%d edits ran, and %d were refused", ran, refused)
	if ran == 0 || refused == 0 {
		t.Error("want some of each")
	}
}

func FuzzEditedPlans(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	for seed := range uint64(8) {
		f.Add(seed, fmt.Appendf(nil, "%x", seed*0x9e3779b97f4a7c15))
	}
	f.Fuzz(func(t *testing.T, seed uint64, script []byte) { editPlan(t, seed, script[:min(len(script), 150)]) })
}

// editPlan changes a random plan as a script says. Each edit must be refused in one line, or leave
// a plan that computes the right values within its buffers. Those that are not refused add up.
func editPlan(t *testing.T, seed uint64, script []byte) (ran, refused int) {
	r, isas := rand.New(rand.NewPCG(seed, 3)), jit.Host()
	m := machine{isa: isas[r.IntN(len(isas))/2]}
	layouts, err := gopt.NewContext(m.target())
	if err != nil {
		t.Fatal(err)
	}
	original := randgraph.New(seed, randgraph.Options{Quantized: seed%4 == 3, Motifs: 1 + r.IntN(3)})
	pass := gopt.Options{Costs: randplan.Costs(eager{m.catalogue(t)}, seed), KeepOperators: seed%5 == 0, Budget: 1000}
	planned, err := gopt.Optimize(original, layouts, pass)
	if err != nil {
		t.Fatal(err)
	}
	o, e := m.options(r), &editor{script: script, catalogue: m.catalogue(t)}
	o.MaxMemory = 2 << 20
	for g := planned.Graph; len(e.script) > 0 && len(g.Nodes) > 0; {
		e.Graph = g.Clone()
		n := choose(e, e.Nodes...)
		choose(e, e.kernel, e.kernel, e.knob, e.knob, e.format, e.format, e.fuse, e.fuse, e.device, e.attribute, e.attribute)(n)
		p, err := Compile(t.Context(), e.Graph, o)
		if err != nil {
			refused++
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("error %q is not one line", err)
			}
			continue
		}
		if err := p.Close(); err != nil {
			t.Fatal(err)
		}
		g, ran = e.Graph, ran+1
		inputs := randgraph.Inputs(g, seed)
		if _, err := g.Eval(t.Context(), inputs, nil); err != nil {
			break // an index has left its range
		}
		compareNodes(t, g, o, inputs, ran%2 == 0)
	}
	return ran, refused
}

// editor changes one node of a plan at a time.
type editor struct {
	*graph.Graph
	catalogue *profiles.AnalyticModel
	script    []byte
	relayouts int
}

// choose takes the script's next byte, or 0 once it has ended.
func choose[T any](e *editor, from ...T) T {
	if len(e.script) == 0 {
		return from[0]
	}
	i := int(e.script[0]) % len(from)
	e.script = e.script[1:]
	return from[i]
}

// kernel names what needs no kernel, another node's, or a family with no knobs or the least.
func (e *editor) kernel(n *graph.Node) {
	family, _, _ := strings.Cut(n.Plan.Kernel, "/")
	family = choose(e, family, family, family, "winograd2", "winograd4", "direct", "map", "relayout", "gather", "pack", "table")
	named := fmt.Sprint(family, "/f32/", choose(e, jit.Host()...), choose(e, "", "/c1w1", "/c1w1p1"))
	n.Plan.Kernel = choose(e, profiles.View, profiles.View, profiles.Reference, choose(e, e.Nodes...).Plan.Kernel, named, named)
}

func (e *editor) knob(n *graph.Node) {
	c, err := catalog.Parse(n.Plan.Kernel)
	if err != nil {
		return
	}
	*choose(e, &c.NR, &c.MR, &c.MC) = choose(e, 0, 1, 2, 3, 4, 5, 6, 7, 11, 13, 14, 28, 29, 1<<16, 999_999_999)
	n.Plan.Kernel = fmt.Sprintf("%s/f32/%s/c%dw%dp%d%s", c.Family, c.ISA, c.NR, c.MR, c.MC, choose(e, "", "", "l"))
}

// format puts a node between relayouts, so that it can work in any formats at all.
func (e *editor) format(n *graph.Node) {
	all := []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW4, formats.NCHW8, formats.NCHW16, formats.NCHW32, formats.NCHW64, formats.CHWN4}
	f := choose(e, all...)
	n.Plan.Format = formats.OprFormat{In: f, Out: choose(e, f, f, choose(e, all...))}
	inputs, outputs, ok := n.Formats(n.Plan.Format)
	if !ok {
		return
	}
	for i, v := range n.Inputs {
		if v.Format != inputs[i] {
			n.Inputs[i] = e.twin(v, inputs[i])
			e.relayout(v, n.Inputs[i], slices.Index(e.Nodes, n))
		}
	}
	for i, v := range n.Outputs {
		if v.Format != outputs[i] {
			n.Outputs[i] = e.twin(v, outputs[i])
			e.relayout(n.Outputs[i], v, slices.Index(e.Nodes, n)+1)
		}
	}
	if choose(e, true, false) {
		e.offer(n)
	}
}

func (e *editor) twin(v *graph.Value, f formats.Format) *graph.Value {
	e.relayouts++
	return &graph.Value{Name: fmt.Sprint("edited", e.relayouts), Type: v.In(f), Producer: v.Producer, Device: v.Device}
}

func (e *editor) relayout(from, to *graph.Value, at int) {
	n := &graph.Node{Name: fmt.Sprint("edited", e.relayouts), Op: opr.Relayout{}, Inputs: []*graph.Value{from}, Outputs: []*graph.Value{to}}
	n.Plan = graph.Plan{Format: formats.OprFormat{In: from.Format, Out: to.Format}, Device: graph.CPU}
	from.Fused, to.Fused, to.Producer = false, false, n
	e.offer(n)
	e.Nodes = slices.Insert(e.Nodes, at, n)
}

// offer gives a node the kernel that the catalogue has for it.
func (e *editor) offer(n *graph.Node) {
	if k, ok := e.catalogue.Kernel(profiles.SiteOf(n)); ok {
		n.Plan.Kernel = k.Name
	}
}

func (e *editor) fuse(n *graph.Node) {
	v := choose(e, n.Outputs...)
	v.Fused = !v.Fused
}

func (e *editor) device(n *graph.Node) {
	d := choose(e, graph.CUDA, graph.OpenCL, "")
	*choose(e, &n.Plan.Device, &n.Outputs[0].Device) = d
}

// attribute changes a whole number or a flag of an operator, and the shapes that follow from it.
func (e *editor) attribute(n *graph.Node) {
	op := reflect.New(reflect.TypeOf(n.Op)).Elem()
	op.Set(reflect.ValueOf(n.Op))
	fields := attributes(op)
	if len(fields) == 0 {
		return
	}
	if field := choose(e, fields...); field.CanInt() {
		field.SetInt(choose(e, field.Int()+1, field.Int()-1, 0, 1, 2, 3, -1, 9, 65, 1<<24, 1<<31-1))
	} else {
		field.SetBool(!field.Bool())
	}
	n.Op = op.Interface().(graph.Op)
	for _, n := range e.Nodes {
		types, err := n.Op.Infer(graph.Types(n.Inputs))
		if err != nil || len(types) != len(n.Outputs) {
			return
		}
		for i, v := range n.Outputs {
			if types[i].Validate() != nil {
				return
			}
			v.Type = types[i].In(v.Format)
		}
	}
}

// attributes returns the ints and bools within v, and gives v slices of its own to hold them.
func attributes(v reflect.Value) (fields []reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.Int || kind == reflect.Bool:
		return []reflect.Value{v}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fields = append(fields, attributes(field)...)
		}
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		fallthrough
	case kind == reflect.Array:
		for i := range v.Len() {
			fields = append(fields, attributes(v.Index(i))...)
		}
	}
	return fields
}
