package model

import (
	"fmt"
	"maps"
	"math/cmplx"
	"testing"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/layoutopt/layoutopt/graph"
)

func init() {
	window := func(op string, y *graph.Tensor, attributes ...[]byte) operatorCase {
		return operatorCase{x: vector(1), y: y, initializers: tensors{"n": scalar(int64(y.Shape[0]))}, nodes: nodes(node("w = "+op+" n", attributes...), node("y = Mul x w"))}
	}
	maps.Copy(operatorCases, map[string]operatorCase{
		"HannWindow":     window("HannWindow", vector(0, 0.5, 1, 0.5)),
		"HammingWindow":  window("HammingWindow", vector(4.0/46, 1, 4.0/46), intAttr("periodic", 0)),
		"BlackmanWindow": window("BlackmanWindow", vector(0, 0.34, 1, 0.34)),
		// The corners are at 0, 427, 1115 and 2222 Hz, which are bins 0, 0, 2 and 4.
		"MelWeightMatrix": {x: vector(1), y: floats(dims{9, 2}, 1, 0, 0.5, 0.5, 0, 1, 0, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), nodes: lines("m = MelWeightMatrix bands n rate low high", "y = Mul x m"),
			initializers: tensors{"bands": scalar[int64](2), "n": scalar[int64](16), "rate": scalar[int64](8000), "low": scalar[float32](0), "high": scalar[float32](4000)}},
		"DFT along the first axis": {x: floats(dims{2, 2, 1}, 1, 2, 3, 5), y: floats(dims{2, 2, 2}, 4, 0, 7, 0, -2, 0, -3, 0), nodes: nodes(node("y = DFT x", axis0))},
		"STFT": {x: ramp(1, 8, 1), y: floats(dims{1, 2, 3, 2}, 9, 0, -2, 5, -5, 0, 24, 0, -2, 8, -8, 0), nodes: lines("y = STFT x step w"),
			initializers: tensors{"step": scalar[int64](3), "w": vector(1, 1, 1, 2)}},
	})
}

// The lengths take one product, two, three, and a convolution, alone and behind a factor.
func TestDFTAgreesWithGonum(t *testing.T) {
	for _, n := range []int{1, 2, 7, 12, 400, 1031, 2 * 1031, 12000} {
		for form := range 4 {
			inverse, oneSided := form%2, form/2
			parts, bins := 2, n
			if oneSided > inverse {
				parts, bins = 1, n/2+1
			}
			samples := max(n+[]int{0, 3, -n / 3, 0}[(n+form)%4], 1)
			x := noise(1, samples, parts)
			signal := make([]complex128, n)
			for i := range min(samples, n) {
				sample := x.Data[4*i*parts:][:4*parts]
				numbers := append((&graph.Tensor{Type: graph.Float32(parts), Data: sample}).Float64s(), 0)
				signal[i] = complex(numbers[0], numbers[1])
			}
			toReal := oneSided+inverse == 2
			for i := n/2 + 1; toReal && i < n; i++ {
				signal[i] = cmplx.Conj(signal[n-i])
			}
			transform, scale := fourier.NewCmplxFFT(n).Coefficients, 1.0
			if inverse == 1 {
				transform, scale = fourier.NewCmplxFFT(n).Sequence, 1/float64(n)
			}
			var want []float32
			for _, v := range transform(nil, signal)[:bins] {
				want = append(want, float32(real(v)*scale))
				if !toReal {
					want = append(want, float32(imag(v)*scale))
				}
			}
			t.Run(fmt.Sprintf("%d of %d, inverse %d, onesided %d", samples, n, inverse, oneSided), func(t *testing.T) {
				got := evaluated(t, 20, x, tensors{"n": scalar(int64(n))}, node("y = DFT x n", intAttr("inverse", inverse), intAttr("onesided", oneSided)))
				exact := floats(dims{1, bins, len(want) / bins}, want...)
				if !got.Shape.Equal(exact.Shape) {
					t.Fatalf("got %v, want %v", got.Shape, exact.Shape)
				}
				for i, v := range want {
					graph.Elements[float32](got)[i] -= v
				}
				if !(rootMeanSquare(got) <= 1e-6*rootMeanSquare(exact)) {
					t.Errorf("the error is %g of the result", rootMeanSquare(got)/rootMeanSquare(exact))
				}
			})
		}
	}
}

func TestBadSignals(t *testing.T) {
	initializers := tensors{"zero": scalar[int64](0), "one": scalar[int64](1), "nine": scalar[int64](9), "w": vector(1, 1), "high": scalar[float32](9)}
	for want, n := range map[string][]byte{
		"cannot be onesided":            node("y = DFT x", intAttr("onesided", 1)),
		"real and imaginary parts":      node("y = DFT x", intAttr("axis", -1)),
		"dft_length is 0":               node("y = DFT x zero"),
		"frame_step is 0":               node("y = STFT x zero w"),
		"does not fit a signal of 8":    node("y = STFT x one _ nine"),
		"does not fit frames of 1":      node("y = STFT x one w one"),
		"do not fit a sample rate of 1": node("y = MelWeightMatrix one nine one high high"),
	} {
		_, err := build(onnxFile(17, floatModel(dims{1, 8, 2}, initializers, n)), Options{})
		wantError(t, err, want)
	}
}
