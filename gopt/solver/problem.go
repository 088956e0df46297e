// Package solver picks one choice for every node of a graph so that the
// choices and the relayouts between them cost as little as possible, and
// proves it.
//
// It sees only integers and costs. A label stands for whatever a tensor can be
// made or wanted in: a format, a format on a device, or "never written out".
// A plan costs its choices plus, for each tensor, the cheapest tree of
// relayouts that leads from the label it is produced in to every label its
// consumers want. So a relayout is paid once however many consumers share it,
// and may take several hops. A problem may also limit the bytes that the
// chosen choices hold.
//
// The functions here never change a Problem, and give the same answer every
// time.
package solver

import "fmt"

// A Problem is an acyclic graph of nodes joined by tensors. Every tensor has
// exactly one producer. Costs lie between 0 and 1e15, in any unit. The
// nodes' largest Bytes add up to at most 1e13.
//
// A tensor may have up to 32 labels, counting those of its relayouts, its
// producer and its consumers, or 20 if it is consumed more than 10 times.
type Problem struct {
	Labels  []string // a label is an index into Labels
	Tensors []Tensor
	Nodes   []Node // in any order
	// MaxBytes, unless nil, is the most that the chosen Bytes may add up to.
	MaxBytes *int64
}

// A Tensor lists the ways in which it can be converted.
type Tensor struct {
	Name      string
	Relayouts []Relayout // tensors that share this slice also share work
}

// A Relayout converts a tensor from one label to another. The tensor remains
// available in both.
type Relayout struct {
	From, To int
	Cost     float64
}

// A Node is an operator and the ways in which it can be run.
type Node struct {
	Name            string
	Inputs, Outputs []int // indices into Tensors; an input may repeat
	Choices         []Choice
}

// A Choice is one way to run a node.
type Choice struct {
	Inputs, Outputs []int // a label for each of the node's inputs and outputs
	Cost            float64
	Bytes           int64 // the memory that it holds, such as its weights
}

// A Solution is a plan, and what is known about its quality.
type Solution struct {
	// Choices holds, for each node, the index of its choice.
	Choices []int
	// Relayouts holds, for each tensor, the cheapest tree that serves its
	// consumers. Each From is the produced label or an earlier To.
	Relayouts [][]Relayout
	// Cost is the sum of the choices and the relayouts. No plan costs less
	// than LowerBound.
	Cost, LowerBound float64
	// Bytes is the sum of the choices' Bytes.
	Bytes int64
	// Optimal reports that the plan is proven best. LowerBound is then Cost.
	Optimal bool
}

// An InfeasibleError reports that a node cannot be given the labels it needs.
type InfeasibleError struct {
	// Node is the index of a node that is left without a usable choice.
	Node int
	// Tensor is the index of the tensor whose relayouts fall short, or -1 if
	// no single tensor is at fault.
	Tensor int

	reason string
}

func (e *InfeasibleError) Error() string { return "infeasible: " + e.reason }

// A MaxBytesError reports that no plan was found within the problem's MaxBytes.
type MaxBytesError struct {
	// Least is the Bytes of the smallest plan found, so a MaxBytes of Least has a solution.
	MaxBytes, Least int64
	// Proven reports that no plan is smaller. It is false only if the budget ran out.
	Proven bool
}

func (e *MaxBytesError) Error() string {
	if e.Proven {
		return fmt.Sprintf("no plan fits in %d bytes: the least is %d", e.MaxBytes, e.Least)
	}
	return fmt.Sprintf("no plan was found that fits in %d bytes: the least found is %d", e.MaxBytes, e.Least)
}

func (p *Problem) describeNode(i int) string   { return describe("node", i, p.Nodes[i].Name) }
func (p *Problem) describeTensor(i int) string { return describe("tensor", i, p.Tensors[i].Name) }

func describe(kind string, index int, name string) string {
	if name == "" {
		return fmt.Sprintf("%s %d", kind, index)
	}
	return fmt.Sprintf("%s %q", kind, name)
}
