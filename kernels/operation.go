package kernels

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Operation is a description of one of this package's types. Each is plain data.
type Operation interface {
	// operator returns the operator with its inputs, and the format of its output. It checks the
	// weights, and takes zeros for them if w is nil.
	operator(w *Weights) (graph.Op, []Tensor, formats.Format, error)
}

// Pooling takes the maximum or the average of each window.
type Pooling struct {
	Input Tensor
	// OutputFormat is the input's by default.
	OutputFormat formats.Format
	// Op holds the mode and the window.
	Op opr.Pooling
}

// WarpPerspective samples images bilinearly through a 3x3 matrix for each. The second input of a
// run holds those: nine float32s to an image, row by row.
type WarpPerspective struct {
	Input Tensor
	// OutputFormat is the input's by default.
	OutputFormat formats.Format
	// Op holds the size of the output and the border.
	Op opr.WarpPerspective
}

// Relayout copies a tensor into another format.
type Relayout struct {
	Input Tensor
	To    formats.Format
}

func (p Pooling) operator(w *Weights) (graph.Op, []Tensor, formats.Format, error) {
	return p.Op, []Tensor{p.Input}, p.OutputFormat, w.wantNone()
}

func (p WarpPerspective) operator(w *Weights) (graph.Op, []Tensor, formats.Format, error) {
	return p.Op, []Tensor{p.Input, {Shape: [4]int{1, p.Input.Shape[formats.N], 3, 3}}}, p.OutputFormat, w.wantNone()
}

func (r Relayout) operator(w *Weights) (graph.Op, []Tensor, formats.Format, error) {
	return opr.Relayout{}, []Tensor{r.Input}, cmp.Or(r.To, formats.NCHW), w.wantNone()
}

// siteOf checks an operation, and returns it as a cost model sees it.
func siteOf(operation Operation, w *Weights, device graph.Device) (profiles.Site, error) {
	if operation == nil {
		return profiles.Site{}, errors.New("the operation is nil")
	}
	op, inputs, format, err := operation.operator(w)
	if err != nil {
		return profiles.Site{}, err
	}
	s := profiles.Site{Op: op, Device: device, From: device, OwnOut: true}
	for i, t := range inputs {
		if err := t.check(); err != nil {
			return s, fmt.Errorf("input %d: %w", i, err)
		}
		s.In = append(s.In, t.typ())
	}
	if _, ok := op.(opr.WarpPerspective); ok {
		s.In[1].Shape = s.In[1].Shape[1:] // the matrices have three axes
	}
	if s.Out, err = op.Infer(s.In); err != nil {
		return s, err
	}
	s.Format = formats.OprFormat{In: s.In[0].Format, Out: cmp.Or(format, s.In[0].Format)}
	s.Out[0].Format = s.Format.Out
	if err := outputOf(s).check(); err != nil {
		return s, fmt.Errorf("output: %w", err)
	}
	return s, nil
}

func outputOf(s profiles.Site) Tensor {
	return Tensor{Shape: [4]int(s.Out[0].Shape), Format: s.Out[0].Format, Encoding: s.Out[0].Encoding}
}

// OutputOf returns the tensor that an operation writes.
func OutputOf(op Operation) (_ Tensor, err error) {
	defer panics.Catch(&err)
	s, err := siteOf(op, nil, graph.CPU)
	if err != nil {
		return Tensor{}, err
	}
	return outputOf(s), nil
}
