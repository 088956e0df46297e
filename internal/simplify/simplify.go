// Package simplify holds the rewrites that pay on every target.
//
// Each pass is one sweep over the nodes in order, and looks back from a node to what made its
// inputs. A node that absorbs its producer keeps its place and its output, so operands are
// always made in time, and a value that keeps its name keeps its meaning. Operators are replaced,
// never changed, and those that package opr does not define are left alone.
//
// Float results change only by rounding. Every rounding to 8 bits is kept, so a quantized
// result changes only where it lay within a float's last bits of a tie.
package simplify

import (
	"cmp"
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
)

// Options adjusts Run.
type Options struct {
	// MaxMemory bounds the bytes of folded constants. Zero means 8 GiB.
	MaxMemory int64
	// Verify runs the verifier after every pass, and names the pass that broke the graph.
	Verify bool
}

type pass struct {
	name string
	run  func(*editor)
}

// The passes that run more than once, because others make work for them.
var (
	cleanup      = pass{"cleanup", each(sliceUp, foldConstants, mergeMovers, inlineOperands, tidySteps, dropIdentities)}
	common       = pass{"common subexpressions", mergeCommon}
	transposes   = pass{"transposes", sinkTransposes}
	integers     = pass{"integer movers", each(mergeMovers, keepIntegers, dropIdentities)}
	permutations = pass{"channel permutations", each(findChannelPermutation, sliceUp, mergeMovers, dropIdentities)}
	pooling      = pass{"global pooling", each(mergeMovers, findGlobalPooling, dropIdentities)}
)

var passes = []pass{
	// One spelling for each thing.
	cleanup,
	{"convolutions", each(foldConstants, convolveMatrices, findDepthwise, shedSteps)},

	// Transposes and conversions are cleared away, so that patterns lie in one piece.
	transposes, integers, cleanup, common,
	{"normalizations", each(findNormalize, findDistributedNormalize)},
	{"gated activations", findGatedActivations},
	{"rectifiers and gates", each(findPReLU, factorGate)},
	{"reshapes", each(mergeMovers, keepIntegers, dropIdentities, hoistAboveReshape)},
	pooling, permutations,

	// What the patterns were in the way of.
	transposes, integers, permutations, cleanup, common, pooling,
	{"shuffles", composeShuffles},
	integers, common,

	// Fusion.
	{"chains", each(fuseChains, tidySteps, extendResiduals)},
	{"conversions", each(absorbConversions, dropIdentities)},
	{"requantizations", each(fuseRequantizations)},
	{"scales and shifts", each(mergeAffineSteps, dropIdentities, foldIntoWeights, foldInputScale)},
	{"quantized scales", each(foldScales)},
	{"pads", each(foldPads, extendResiduals)},
	{"channel order", orderChannels},
	{"plain shuffles", each(lowerShuffle)},
	{"rejoined slices", each(rejoinSlices)},
	{"growing concats", extendConcats},
	cleanup,
	{"schedule", schedule},
}

// Run rewrites g, which must be valid and have no plan, in place. After an error, g is of no use.
func Run(g *graph.Graph, o Options) error {
	e := newEditor(g, cmp.Or(o.MaxMemory, graph.DefaultMaxMemory))
	for _, p := range passes {
		if err := e.try(p); err != nil {
			return err
		}
		if o.Verify {
			if err := g.Verify(); err != nil {
				return fmt.Errorf("after the pass %q: %w", p.name, err)
			}
		}
	}
	return nil
}
