// Package profiles says which kernels a machine has and what they cost. [CostModel] is what
// the layout pass asks, and [Analytic] answers for the built-in kernels from embedded device
// descriptions. It links no kernel.
package profiles

import (
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// CostModel offers a kernel for each site where it has one.
type CostModel interface {
	// Kernel returns the cheapest kernel for the site, or false if there is none.
	// It must give the same answer every time, and must not keep the site's slices.
	Kernel(s Site) (Kernel, bool)
}

// Restructurer is a CostModel that wants the pass to replace some nodes with others that have less
// work. Any other model is asked about the products as the graph has them.
type Restructurer interface {
	CostModel
	Restructures() Restructuring
}

// Restructuring says which replacements a model wants.
type Restructuring struct {
	// Attention makes one opr.Attention of each that is spelled out.
	Attention bool
	// Products moves 1x1 convolutions ahead of upsampling, merges linear neighbours, and brings a
	// transformer's elementwise work next to its products.
	Products bool
	// ByteMatMul has a product of two dequantized values read their bytes.
	ByteMatMul bool
	// FewChannels gives a transposed convolution or a pooling of under five channels more of them, for vectors to run along,
	// and makes one convolution of narrow ones that read the same tensor.
	FewChannels bool
	// MaxUnfused, if not 0, is the most nodes in a row for which it is asked about each way to fuse them. More are always fused.
	MaxUnfused int
}

// Signer is a CostModel that goes by no node's name, so that the pass may ask about a repeated layer once.
type Signer interface {
	CostModel
	// Signature returns a name that sites share if they have the same kernels, or "".
	Signature(s Site) string
	// Signs reports whether its signatures hold for m. They do not for a model that embeds it.
	Signs(m CostModel) bool
}

// Kernel is an implementation and its price.
type Kernel struct {
	// Name includes the knobs, as in depthwise/f32/avx2/c1w6. The pass only hands it on.
	Name string
	// Cost is in microseconds.
	Cost float64
	// WeightBytes is the size of the operator's weights and bias as the kernel holds them, or 0 if that is as they are stored.
	WeightBytes int64
}

// The kernels that every machine has.
const (
	// Reference is the reference evaluator.
	Reference = "reference"
	// View does no work: the output is the input's memory, or a stored constant.
	View = "view"
	// Dynamic runs a node whose shapes depend on values: by plain Go kernels that take their shapes
	// at run time, and where it is heavy by a program that is compiled for the shapes of a run.
	Dynamic = "dynamic"
)

// IsFallback reports whether a kernel is only there so that any plan runs: the reference evaluator, or
// the portable MatMul, which is all that a format has if it interleaves the matrices.
func IsFallback(op graph.Op, kernel string) bool {
	_, multiplies := op.(opr.MatMul)
	return kernel == Reference || multiplies && strings.HasSuffix(kernel, "/go")
}

// Site is one way to place an operator. A relayout is a site whose Op is opr.Relayout.
type Site struct {
	Op     graph.Op
	Format formats.OprFormat
	// In and Out must be types that the operator takes and infers, in the formats that its layout rule gives them.
	In, Out []graph.Type
	// Device is where the outputs lie, and From where the inputs do. Only a relayout has two.
	Device, From graph.Device
	// Precision is the plan's. Where that changes how a tensor is stored, In and Out say so too.
	Precision formats.DType
	// FusedIn and FusedOut say that the first input, or the output, passes in strips of rows
	// and is never written out whole.
	FusedIn, FusedOut bool
	// SummedOut says that the kernel also sums each plane of its output, for the node after it.
	// That one, an average of each plane, has SummedIn.
	SummedIn, SummedOut bool
	// InPlace says, for each input of a Concat, that its producer could write it straight
	// into the result if the format allows.
	InPlace []bool
	// DenseOut says that a view will do only if it is contiguous, and OwnOut that none will:
	// the output needs memory of its own.
	DenseOut, OwnOut bool
	// Open says that the output's shape stands for a class of sizes. Other classes will have plans of their own, and
	// share the packed weights if their kernels pack them alike.
	Open bool
	// SameInputs says that all the inputs are one tensor.
	SameInputs bool
	// Node names the node. For a relayout it names the tensor: by its input, by the node that makes
	// it, or by its own name if that node makes several.
	Node string
	// Folded names the model's other nodes that are fused into Op at this site, as padding or as post-ops.
	Folded []string
}

// SiteOf returns the site of a planned node, with Precision, InPlace, DenseOut and Folded left out.
func SiteOf(n *graph.Node) Site {
	s := Site{
		Op: n.Op, Format: n.Plan.Format, In: graph.Types(n.Inputs), Out: graph.Types(n.Outputs),
		Device: n.Plan.Device, From: n.Plan.Device, Node: n.Name,
		SameInputs: lower.SameInputs(n.Inputs),
		OwnOut:     n.Plan.Kernel != "" && n.Plan.Kernel != View,
	}
	if len(n.Inputs) > 0 {
		s.From, s.FusedIn = n.Inputs[0].Device, n.Inputs[0].Fused
	}
	if len(n.Outputs) > 0 {
		s.Device, s.FusedOut = n.Outputs[0].Device, n.Outputs[0].Fused
	}
	if k, err := catalog.Parse(n.Plan.Kernel); err == nil && k.Variant == catalog.Sum {
		s.SummedIn, s.SummedOut = k.Family == catalog.Reduce, k.Family != catalog.Reduce
	}
	return s
}
