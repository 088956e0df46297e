package portable

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float   interface{ float32 | float64 }
	numeric interface{ integer | float }
	// wide holds every number of its class.
	wide interface{ int64 | uint64 | float64 }
)

// typedKernels holds the code that computes in one element type.
type typedKernels struct {
	compare, arithmetic     func(function string) loop
	matMul, reduce, scatter func(tile task.Task) Call
	// load gives each element a word: an integer's 64 bits, or those of a float64. Store converts such words.
	load  func(words []int64, from strided)
	store func(c *conversion, out strided, words []int64)
}

var typed = map[formats.DType]typedKernels{
	formats.Bool:    integerKernels[uint8, uint64](),
	formats.Int8:    integerKernels[int8, int64](),
	formats.Int16:   integerKernels[int16, int64](),
	formats.Int32:   integerKernels[int32, int64](),
	formats.Int64:   integerKernels[int64, int64](),
	formats.Uint8:   integerKernels[uint8, uint64](),
	formats.Uint16:  integerKernels[uint16, uint64](),
	formats.Uint32:  integerKernels[uint32, uint64](),
	formats.Uint64:  integerKernels[uint64, uint64](),
	formats.Float32: floatKernels[float32](),
	formats.Float64: floatKernels[float64](),
	// Operators only compare, convert and move these.
	formats.Float16: {compare: compareHalves, scatter: bindScatter[uint16], load: loadHalves, store: storeHalves},
}

func integerKernels[T integer, W int64 | uint64]() typedKernels {
	return typedKernels{
		compare[T], integerArithmetic[T], bindExactMatMul[T], bindExactReduce[T, W], bindScatter[T], loadIntegers[T], storeIntegers[T],
	}
}

func floatKernels[T float]() typedKernels {
	return typedKernels{
		compare[T], floatArithmetic[T], bindExactMatMul[T], bindExactReduce[T, float64], bindScatter[T], loadFloats[T], storeFloats[T],
	}
}
