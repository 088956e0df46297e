package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// assume records a property of the constants that the code depends on.
func (b *Builder) assume(holds bool) { b.program.assumptions = append(b.program.assumptions, holds) }

// Repack is Finish for the steps of p with other weights: it packs them into p's memory, and keeps
// p's code. If that code assumes what the new weights break, it does nothing and returns false.
// Post-ops must have no constant operands, and nothing may be running.
func (b *Builder) Repack(p *Program) bool {
	if b.reserved+raw.CacheLine != len(p.constants) || !slices.Equal(b.program.assumptions, p.assumptions) {
		return false
	}
	clear(p.constants)
	inParallel(len(b.packers), func(i int) { b.packers[i].pack(p.constants) })
	p.calls = b.layOut() // portable calls hold their own weights
	return true
}
