package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func matMul() family {
	f := family{name: "matmul", op: reflect.TypeFor[task.MatMul](), fits: matMulFits, knobs: &gemmKnobs, broadcasts: true}
	f.cycles, f.portableCycles = matMulCost, matMulPortableCost
	f.prepare = func(s *Stage) bool {
		if s.In[0].DType.IsByte() && s.traits.Quads {
			s.KR = 4
		} else if s.In[0].DType.IsByte() {
			s.KR = 2
		}
		return true
	}
	f.calls = func(s *Stage) int {
		return s.Out.Shape[task.N] * s.Out.Shape[task.H] * task.CeilDiv(s.Out.Shape[task.W], s.MC)
	}
	return f
}

// MultipliesBytes reports whether an instruction set has a generated MatMul of bytes. Without a byte
// dot product, NEON wants the second matrix in an order that the assembler cannot shuffle it into.
func MultipliesBytes(isa asm.ISA) bool {
	traits := isa.Traits()
	return isa != asm.Go && (traits.Quads || !traits.ByLane)
}

func matMulFits(p *Pipeline, s Stage) bool {
	a, b := &s.In[0], &s.In[1]
	fits := a.DType == formats.Float32 && b.DType == formats.Float32 && (b.Adjacent(task.C) || b.Adjacent(task.W))
	if a.DType.IsByte() {
		fits = MultipliesBytes(s.ISA) && a.Adjacent(task.C) && b.Adjacent(task.C)
	}
	return fits && s.Out.Vectors(s.Lanes) && p.add(s)
}

// ReadsInPlace reports whether a MatMul's first matrix is in the words that its GEMM takes.
func (s *Stage) ReadsInPlace() bool {
	return s.KR == 1 || s.KR == 4 && !s.Flips() && inWords(&s.In[0], s.KR)
}

// matMulCost includes packing the second matrix and, for bytes, packing and summing the rows of the first.
func matMulCost(s *Stage) float64 {
	cycles := s.gemmCycles() + 2*s.vectorsIn(&s.In[1]) + s.vectorsIn(&s.Out)
	words := float64(s.In[0].Shape.Size()) / float64(s.KR)
	if !s.ReadsInPlace() {
		cycles += 1.5 * words / float64(s.Lanes)
	}
	if s.KR == 4 {
		cycles += words / issueWidth
	}
	return cycles
}

func matMulPortableCost(s *Stage) float64 {
	perProduct := 2.0
	if !s.In[1].Adjacent(task.C) {
		perProduct = 8 // a row of the second matrix is gathered for each row of the first
	}
	return s.portableCycles(perProduct * float64(s.In[0].Shape[task.C]))
}
