package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// plannedFor is the top-level keys that say what a plan was made for.
type plannedFor struct {
	target, isa, gpu string
	// precision is nil in a file from before plans recorded more than their target.
	precision *formats.DType
}

func readPlannedFor(r *record) (p plannedFor) {
	r.read("target", func(it *item) { p.target = anyCase(it.string(), "x86", "arm", "cuda", "opencl") })
	for _, key := range []string{"isa", "gpu", "precision"} {
		it := r.peek(key)
		if it != nil && !it.anchored && p.target == "" {
			it.fail("%w", errNoTarget(key))
		}
	}
	if p.target == "" {
		return p
	}
	r.read("isa", func(it *item) { p.isa = it.word() })
	r.read("gpu", func(it *item) { p.gpu = it.string() })
	r.read("precision", func(it *item) {
		known := formats.Precisions()
		i := slices.IndexFunc(known, func(d formats.DType) bool { return d.String() == it.word() })
		it.expect(i >= 0, fmt.Sprintf("one of %v", known))
		p.precision = &known[i]
	})
	return p
}

// recordPlannedFor puts p in a graph that has all its nodes.
func (p plannedFor) recordPlannedFor(g *graph.Graph) {
	g.ISA, g.GPU = p.isa, p.gpu
	if p.precision != nil {
		g.Precision = *p.precision
	} else if p.target != "" {
		g.ISA, g.Precision = cmp.Or(p.isa, inferISA(g)), inferPrecision(g)
	}
	for _, n := range g.Nodes {
		for _, body := range n.Bodies() {
			p.recordPlannedFor(body)
		}
	}
}

// unrecordedISAs are the instruction sets that there were when plans did not record theirs, the best first.
var unrecordedISAs = []string{
	"avx512amx", "avx512bf16", "avx512vbmi", "avx512vnni", "avx512", "avx2vnni", "avx2", "sse4", "neonbf16", "neondot", "neon", "go",
}

// inferISA returns the best that a kernel's name has: family/type/isa/knobs.
func inferISA(g *graph.Graph) string {
	for _, isa := range unrecordedISAs {
		if slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return strings.Contains(n.Plan.Kernel+"/", "/"+isa+"/") }) {
			return isa
		}
	}
	return ""
}

func inferPrecision(g *graph.Graph) (precision formats.DType) {
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			if v.DType == formats.BFloat16 || v.DType == formats.Float16 && v.Device != graph.CPU {
				return v.DType
			}
		}
		if strings.HasPrefix(n.Plan.Kernel, "mma/tf32/") {
			precision = formats.TF32
		}
	}
	return precision
}

// plannedForText returns the lines of g's top-level keys.
func plannedForText(g *graph.Graph) (text string) {
	for _, pair := range [][2]string{{"target", g.Target}, {"isa", g.ISA}, {"gpu", g.GPU}, {"precision", g.Precision.String()}} {
		if g.Target != "" && pair[1] != "" {
			text += pair[0] + ": " + quote(pair[1]) + "\n"
		}
	}
	return text
}
