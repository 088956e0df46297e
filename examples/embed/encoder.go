package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt"
)

type encoder struct {
	session    *layoutopt.Session
	vocabulary vocabulary
}

func newEncoder(ctx context.Context, modelPath, vocabularyPath string) (*encoder, error) {
	v, err := readVocabulary(vocabularyPath)
	if err != nil {
		return nil, err
	}
	m, err := layoutopt.Load(modelPath)
	if err != nil {
		return nil, err
	}
	// A busy server does the most with one thread to a request.
	session, err := layoutopt.NewSession(ctx, m, layoutopt.WithThreads(1), layoutopt.WithFloat32Ports(true))
	return &encoder{session, v}, err
}

// embed runs a sentence at its own length, with no padding, and averages its tokens' vectors.
func (e *encoder) embed(ctx context.Context, sentence string) ([]float32, error) {
	ids := e.vocabulary.tokenize(sentence)
	rows := map[string][]int64{"input_ids": ids, "attention_mask": slices.Repeat([]int64{1}, len(ids)), "token_type_ids": make([]int64, len(ids))}
	var inputs []*layoutopt.Tensor
	for _, name := range e.session.Inputs() {
		if rows[name] == nil {
			return nil, fmt.Errorf("the model's input %q is none of BERT's", name)
		}
		inputs = append(inputs, layoutopt.TensorOf(rows[name], 1, len(ids)))
	}
	outputs, err := e.session.Run(ctx, inputs...)
	if err != nil {
		return nil, err
	}
	shape, tokens := outputs[0].Shape, layoutopt.Elements[float32](outputs[0])
	if len(shape) != 3 || len(tokens) == 0 {
		return nil, fmt.Errorf("the model gives %v, want floats of 1 x tokens x size", outputs[0].Type)
	}
	sum, length := make([]float32, shape[2]), 0.0
	for i, x := range tokens {
		sum[i%len(sum)] += x
	}
	for _, x := range sum {
		length = math.Hypot(length, float64(x))
	}
	for i := range sum {
		sum[i] /= float32(max(length, 1e-12))
	}
	return sum, nil
}
