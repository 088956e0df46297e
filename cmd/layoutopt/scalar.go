package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

var truths = map[string]string{"true": "1", "false": "0"}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil || truths[strings.ToLower(text)] != ""
}

// numberTensor returns a tensor of one element. An integer must fit its type exactly.
func numberTensor(text string, t graph.Type) (*graph.Tensor, error) {
	if t.Shape.Size() != 1 {
		return nil, fmt.Errorf("a number cannot fill %v", t.Shape)
	}
	digits := cmp.Or(truths[strings.ToLower(text)], text)
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return nil, err
	}
	tensor := graph.NewTensor(t.In(formats.NCHW))
	tensor.SetFloat64s([]float64{value})
	held := tensor.Float64s()[0]
	fits := held == value || t.DType.IsFloat() && (math.IsNaN(value) || !math.IsInf(held, 0))
	if fits && !t.DType.IsFloat() && t.DType.Size() == 8 { // float64 has too few digits for these
		exact, ok := new(big.Rat).SetString(digits)
		fits = ok && exact.IsInt() && (t.DType == formats.Int64 && exact.Num().IsInt64() || t.DType != formats.Int64 && exact.Num().IsUint64())
		if fits {
			binary.NativeEndian.PutUint64(tensor.Data, new(big.Int).And(exact.Num(), new(big.Int).SetUint64(math.MaxUint64)).Uint64())
		}
	}
	if !fits {
		return nil, fmt.Errorf("%v cannot hold %s", t.DType, text)
	}
	return tensor.To(t.Format), nil
}
