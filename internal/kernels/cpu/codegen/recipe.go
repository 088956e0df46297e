package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
)

// binding gives registers to the slots of one instance of a recipe.
type binding struct {
	x     asm.Vec
	y     asm.Operand
	temps []asm.Vec
}

func (b *binding) operand(s recipe.Slot) asm.Operand {
	if s == recipe.Y {
		return b.y
	}
	return b.vec(s)
}

func (b *binding) vec(s recipe.Slot) asm.Vec {
	switch s {
	case recipe.X:
		return b.x
	case recipe.Y:
		return b.y.(asm.Vec)
	default:
		return b.temps[s-recipe.Temp]
	}
}

// apply emits instances of a recipe side by side, so that their long chains overlap.
// shared is for the constant of one instruction at a time.
func (r *routine) apply(rec *recipe.Recipe, instances []binding, shared asm.Vec) {
	for _, in := range rec.Instructions {
		loaded := false
		inRegister := func(b *binding, v recipe.Value) asm.Vec {
			if v.Slot != recipe.Constant {
				return b.vec(v.Slot)
			}
			if !loaded && v.Bits == 0 {
				r.Zero(shared)
			} else if !loaded {
				r.loadVector(shared, r.Const(v.Bits))
			}
			loaded = true
			return shared
		}
		anywhere := func(b *binding, v recipe.Value) asm.Operand {
			switch {
			case v.Slot != recipe.Constant:
				return b.operand(v.Slot)
			case r.FreeLoads && len(instances) < 3:
				return r.Const(v.Bits)
			}
			return inRegister(b, v)
		}
		for i := range instances {
			b := &instances[i]
			dst := b.vec(in.Dst)
			switch {
			case in.Kind == recipe.Unary && in.A.Slot == recipe.Constant:
				r.loadVector(dst, r.Const(in.A.Bits))
			case in.Kind == recipe.Unary:
				r.Unary(in.Unary, dst, inRegister(b, in.A))
			case in.Kind == recipe.Binary:
				r.Binary(in.Binary, dst, inRegister(b, in.A), anywhere(b, in.B))
			case in.Kind == recipe.Horner && r.exact:
				r.Binary(asm.Mul, dst, dst, anywhere(b, in.A))
				r.Binary(asm.Add, dst, dst, anywhere(b, in.B))
			case in.Kind == recipe.Horner:
				r.Horner(dst, inRegister(b, in.A), anywhere(b, in.B))
			case in.Kind == recipe.Shift:
				r.Shift(dst, inRegister(b, in.A), in.Bits)
			default:
				r.Select(dst, inRegister(b, in.A), inRegister(b, in.B), inRegister(b, in.C))
			}
		}
	}
}

// applyTo applies a recipe of one operand to each vector, as many at once as the spare registers allow.
func (r *routine) applyTo(rec *recipe.Recipe, vectors, spare []asm.Vec) {
	batch := (len(spare) - 1) / max(rec.Temps, 1)
	if rec.Temps == 0 {
		batch = len(vectors)
	}
	for _, part := range (span{To: len(vectors)}).Tiles(max(batch, 1)) {
		instances := make([]binding, part.Len())
		for i := range instances {
			instances[i] = binding{x: vectors[part.From+i], temps: spare[1+i*rec.Temps:]}
		}
		r.apply(rec, instances, spare[0])
	}
}
