// Package simplify holds the rewrites that pay on every target. Fusion does not, so package fusion offers it as a choice.
//
// Each pass is one sweep over the nodes in order, and looks back from a node to what made its
// inputs. A node that absorbs its producer keeps its place and its output, so operands are
// always made in time, and a value that keeps its name keeps its meaning. Operators are replaced,
// never changed, and those that package opr does not define are left alone.
//
// An elementwise step keeps its IEEE result, for NaN, infinity and -0 too. Rounding changes only
// where steps become a named activation, or go into an operator that sums. Every rounding to 8 bits
// is kept, so a quantized sum changes only where it lay within a float's last bits of a tie.
package simplify

import (
	"cmp"
	"context"
	"fmt"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/memo"
)

// Options adjusts Run.
type Options struct {
	// MaxMemory bounds the bytes of folded constants. Zero means 8 GiB.
	MaxMemory int64
	// Memo, if not nil, keeps the weights that are derived, for the next shape of the model.
	Memo *memo.Memo
	// Attention makes one node of each attention. Without it, every opr.Attention is spelled out.
	Attention bool
	// Products allows the passes that regroup the arithmetic of products.
	Products bool
	// ByteMatMul has a MatMul of dequantized values read their bytes. Without it, every one reads floats.
	ByteMatMul bool
	// FewChannels allows the rules of lanes.go and siblings.go.
	FewChannels bool
	// KeepMatrices leaves the weights that come from large products in opr.InputMajor.
	KeepMatrices bool
	// Verify runs the verifier after every pass, and names the pass that broke the graph.
	Verify bool
}

type pass struct {
	name string
	run  func(*editor)
}

// The passes that run more than once, because others make work for them.
var (
	cleanup      = pass{"cleanup", each(sliceUp, foldConstants, mergeMovers, inlineOperands, padResiduals, tidySteps, dropZeroMask, dropIdentities)}
	common       = pass{"common subexpressions", mergeCommon}
	transposes   = pass{"transposes", sinkTransposes}
	integers     = pass{"integer movers", each(mergeMovers, keepIntegers, dropIdentities)}
	permutations = pass{"channel permutations", each(findChannelPermutation, sliceUp, mergeMovers, dropIdentities)}
	pooling      = pass{"global pooling", each(mergeMovers, findGlobalPooling, dropIdentities)}
)

// Each comment says why its passes stand where they do.
var passes = []pass{
	// Later passes match one spelling of each operator, with its constants inside it. A product
	// becomes a convolution first, so that Transposes move around that too.
	cleanup,
	{"convolutions", each(foldConstants, convolveMatrices, findDepthwise, shedSteps)},
	// This reads the Transposes around the products as the file has them, before any is moved.
	{"attention", attention}, cleanup,

	// Patterns match adjacent nodes and compare values by identity, so Transposes and conversions
	// move out from between them first, and equal nodes merge.
	transposes, integers, cleanup, common,
	// A normalization holds means that would otherwise be taken for global pooling.
	{"normalizations", each(findNormalize, findDistributedNormalize)},
	{"gated activations", findGatedActivations},
	{"rectifiers", approximating(findPReLU)},
	// Only now is a spelled-out activation one node, which can move above a Reshape, or to its image.
	{"reshapes", each(mergeMovers, keepIntegers, dropIdentities, hoistAboveReshape)},
	{"tokens", onProducts(hoistAboveTokens)}, cleanup,
	pooling, permutations,

	// Transposes and conversions can pass the nodes just recognized, though not their pieces.
	transposes, integers, permutations, cleanup, common, pooling,
	// Those leave a Reshape where an image went through a sequence of tokens.
	{"regroupings", onProducts(each(mergeMovers, dropIdentities, sinkRegrouping))},
	// This composes the permutations that the passes above have found.
	{"shuffles", composeShuffles},
	integers, common,

	// These need each value's final count of readers, so they follow all merging.
	{"clamps", each(mergeClamps)},
	{"conversions", absorbConversions},
	// A hard-sigmoid starts with a shift, which would otherwise go into a bias.
	{"hard-sigmoids", approximating(findHardSigmoid)},
	{"affine steps", approximating(gatherAffine)},
	{"scales and shifts", approximating(mergeIntoWeights, mergeInputScale)},
	// A convolution is linear only once its scales are in its weights. Splitting one makes new neighbours.
	{"upsampling", onProducts(approximating(convolveBeforeUpsampling))},
	{"linear neighbours", onProducts(approximating(mergeConvolutions))},
	// Reordering channels permutes the weights and chains as they now stand, and may leave a Shuffle
	// that is only a Slice or a Concat. The last two passes then see those too.
	{"channel order", orderChannels},
	{"plain shuffles", each(lowerShuffle)},
	{"rejoined slices", each(rejoinSlices)},
	{"growing concats", extendConcats},
	// Weights are final by now, and no later pass moves the Transposes that this adds.
	{"few channels", fillLanes},
	{"narrow siblings", mergeSiblings},
	{"matrices", each(transposeMatrices)},
	cleanup,
}

func onProducts(run func(*editor)) func(*editor) {
	return func(e *editor) {
		if e.options.Products {
			run(e)
		}
	}
}

// Run rewrites g, which must be valid and have no plan, in place. It gives up, with ctx's error, once
// ctx is done. After an error, g is of no use.
func Run(ctx context.Context, g *graph.Graph, o Options) error {
	e := newEditor(g, cmp.Or(o.MaxMemory, graph.DefaultMaxMemory))
	e.stopped, e.options, e.memo = ctx.Err, o, o.Memo
	for _, p := range passes {
		if err := bail.Try(func() { p.run(e) }); err != nil {
			return err
		}
		if o.Verify {
			if err := g.Verify(); err != nil {
				return fmt.Errorf("after the pass %q: %w", p.name, err)
			}
		}
	}
	e.recordOrigins()
	return nil
}
