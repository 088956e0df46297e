package model

import (
	"errors"
	"io/fs"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// Summary is what a model file holds.
type Summary struct {
	Inputs, Outputs []PortSummary
	// Opsets gives the version of each of an ONNX model's domains. The standard one is "".
	Opsets map[string]int
	// Target names what a saved plan is for, and is empty if there is none.
	Target   string
	Metadata map[string]string
	// WeightBytes is the size of the weights in their files. RandomWeights is [Model.HasRandomWeights].
	WeightBytes   int64
	RandomWeights bool
	// Operators counts the nodes of each kind, those in subgraphs too.
	Operators map[string]int
	// Unsupported and MissingFiles list what keeps the model from running.
	Unsupported  []Unsupported
	MissingFiles []string
}

// PortSummary is an input or an output as the file declares it.
type PortSummary struct {
	Name string
	// Type is the element type, even one that is not supported. It is empty if it is unknown or is no tensor's.
	Type string
	// Shape and Dimensions are as in [Input].
	Shape      []int
	Dimensions []string
	// Optional says that the input has a default value.
	Optional bool
}

// Inspect describes a model, even one that cannot be run.
func Inspect(path string) (_ *Summary, err error) {
	defer panics.Catch(&err)
	s, in := &Summary{}, hostFolder{path}
	m := &Model{}
	m.source, err = readModel(in, path, func(name string) (stored.File, error) {
		_, file, err := openWeights(in, name)
		if errors.Is(err, fs.ErrNotExist) {
			s.MissingFiles = append(s.MissingFiles, name)
			return stored.File{Bytes: func() ([]byte, error) { return nil, err }}, nil
		}
		return file, err
	})
	if err != nil {
		return nil, inFile(path, err)
	}
	contents := m.source.Contents()
	s.Opsets, s.Operators, s.WeightBytes = contents.Opsets, map[string]int{}, contents.WeightBytes
	for _, n := range contents.Nodes {
		s.Operators[n.Kind]++
	}
	s.Metadata, s.RandomWeights, s.Unsupported = m.Metadata(), m.HasRandomWeights(), m.Unsupported()
	describe := func(declared []ports.Input, optional bool) (all []PortSummary) {
		for _, p := range asInputs(declared) {
			port := PortSummary{p.Name, contents.Types[p.Name], p.Shape, p.Dimensions, optional}
			if contents.Types == nil && p.Shape != nil {
				port.Type = p.DType.String()
			}
			all = append(all, port)
		}
		return all
	}
	s.Inputs, s.Outputs = describe(m.source.Inputs(), false), describe(m.source.Outputs(), false)
	switch source := m.source.(type) {
	case *onnx.Model:
		s.Inputs = append(s.Inputs, describe(source.OptionalInputs(), true)...)
	case interface{ Target() string }:
		s.Target = source.Target()
	}
	return s, nil
}
