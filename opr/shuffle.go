package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Shuffle picks channels from its inputs, which are numbered as if joined along C.
// It does in one copy what a Concat, a channel shuffle and a Slice do in three.
type Shuffle struct {
	// Channels holds the source of each output channel, or -1 for zeros.
	Channels []int
}

func init() { list(Shuffle{}) }

// Kind implements graph.Op.
func (Shuffle) Kind() string { return "Shuffle" }

// Infer implements graph.Op.
func (s Shuffle) Infer(in []graph.Type) ([]graph.Type, error) {
	shape, err := joined(in, formats.C)
	if err != nil {
		return nil, err
	}
	for _, c := range s.Channels {
		if c < -1 || c >= shape[formats.C] {
			return nil, fmt.Errorf("its inputs have %d channels, so no channel %d", shape[formats.C], c)
		}
	}
	shape[formats.C] = len(s.Channels)
	return one(in[0].Encoding, shape)
}

// IndexMap implements Mover.
func (s Shuffle) IndexMap(in []graph.Type) IndexMap {
	m := along(formats.C, func(i int) int { return s.Channels[i] })
	m.Fill = float64(in[0].ZeroPoint)
	return m
}

// Eval implements graph.Evaluator.
func (s Shuffle) Eval(in, out []*graph.Tensor) error { return evalMove(s, in, out) }
