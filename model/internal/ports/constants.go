package ports

import (
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// CheckConstants returns the tensors that fix some inputs, row-major and with no scales.
func CheckConstants(given map[string]*graph.Tensor, inputs []Input) (map[string]*graph.Tensor, error) {
	names := lists.Map(inputs, func(in Input) string { return in.Name })
	constants := map[string]*graph.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		at, t := slices.Index(names, name), given[name]
		if at < 0 {
			return nil, suggest.Unknown("input", name, names)
		}
		if err := t.Validate(); err != nil {
			return nil, fmt.Errorf("the constant for input %q: %w", name, err)
		}
		if t.DType != inputs[at].DType {
			return nil, fmt.Errorf("input %q is %v, so it cannot be a constant of %v", name, inputs[at].DType, t.DType)
		}
		if err := inputs[at].check(t.Shape); err != nil {
			return nil, err
		}
		plain := graph.Type{Encoding: graph.Encoding{DType: t.DType}, Shape: slices.Clone(t.Shape), Format: formats.NCHW}
		constants[name] = &graph.Tensor{Type: plain, Data: t.To(formats.NCHW).Data}
	}
	return constants, nil
}
