package dispatch

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

// A group is nodes that run as one step: a single node, or a fused chain.
type group struct {
	nodes task.Span
	// loop, if not empty, is the groups with which this one takes a batch an image at a time.
	loop task.Span
}

func groupsOf(g *graph.Graph, cacheBytes int) []group {
	groups := make([]group, 0, len(g.Nodes))
	for i, first := 0, 0; i < len(g.Nodes); i++ {
		outputs := g.Nodes[i].Outputs
		if len(outputs) != 1 || !outputs[0].Fused && !sumsNext(g, i) {
			groups, first = append(groups, group{nodes: task.Span{From: first, To: i + 1}}), i+1
		}
	}
	findLoops(g, groups, cacheBytes)
	return groups
}

// sumsNext reports whether a node's kernel also does the work of the next, which then must not be
// given memory that the first still reads.
func sumsNext(g *graph.Graph, i int) bool {
	return i+1 < len(g.Nodes) && g.Nodes[i].Plan.Device == graph.CUDA && g.Nodes[i+1].Plan.Device == graph.CUDA && profiles.SiteOf(g.Nodes[i+1]).SummedIn
}

// mostLoopSteps bounds a loop, which is written out as a step for each image of each group.
const mostLoopSteps = 1 << 16

// findLoops marks the runs of groups whose batch would overflow the cache. Taken an image at a
// time, they keep one image's tensors there, as a batch of one would.
func findLoops(g *graph.Graph, groups []group, cacheBytes int) {
	for first := 0; first < len(groups); {
		batch, end, last := batchOf(g, groups[first]), first, first
		for ; batch > 1 && end < len(groups) && batchOf(g, groups[end]) == batch; end++ {
			for _, n := range g.Nodes[groups[end].nodes.From:groups[end].nodes.To] {
				bytes := n.Outputs[0].Bytes()
				if bytes > cacheBytes && bytes/batch > cacheBytes/8 {
					last = end + 1
				}
			}
		}
		for i := first; i < last && last-first > 1 && batch <= mostLoopSteps/(last-first); i++ {
			groups[i].loop = task.Span{From: first, To: last}
		}
		first = max(end, first+1)
	}
}

// batchOf returns the batch size of a group whose images are independent, or 0.
func batchOf(g *graph.Graph, gr group) (batch int) {
	for _, n := range g.Nodes[gr.nodes.From:gr.nodes.To] {
		if n.Plan.Device != graph.CPU || isInterpreted(n) || !lower.PerImage(n) {
			return 0
		}
		batch = n.Outputs[0].Shape[formats.N]
		interleaved := func(v *graph.Value) bool { return v.Format[0] != 'N' }
		if slices.ContainsFunc(n.Inputs, interleaved) || slices.ContainsFunc(n.Outputs, interleaved) {
			return 0
		}
	}
	return batch
}
