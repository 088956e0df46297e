package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Caches holds the sizes, in bytes, that cache blocks and line buffers are fitted to.
type Caches struct {
	L1, L2 int
}

// Core is what the default knobs depend on.
type Core struct {
	Caches
	// PipeLanes is the floats that a pipe takes in a cycle, or 0 if it takes any vector whole.
	PipeLanes int
	// Adders says that it adds in pipes of their own, beside those that multiply.
	Adders bool
	// AnySize chooses the knobs that decide how weights are packed as for many pixels, so that all sizes agree.
	AnySize bool
}

// knobRules is the knobs that some families share.
type knobRules struct {
	fit func(s *Stage) bool
	// choose sets the defaults, and variants returns the changes to them that are worth timing.
	choose   func(s *Stage, core Core)
	variants func(s *Stage) []func(s *Stage)
}

func (s *Stage) knobsFit() bool {
	if s.family().knobs == nil {
		return s.Knobs == Knobs{}
	}
	return s.family().knobs.fit(s)
}

// AppendDefaults appends each algorithm that can run t on an instruction set, with the knobs that a rule
// gives it. The last is the portable one, which runs anything.
func AppendDefaults(choices []Choice, t *task.Task, isa asm.ISA, core Core) []Choice {
	s, first := spareStages.Get().(*Stage), -1
	defer recycle(s)
	for row := range candidates(t, "") {
		f := &families[row]
		if first < 0 {
			first = row
		}
		if isa == asm.Go || f.paired && !core.Adders {
			continue
		}
		*s = Stage{Task: columnAsRow(*t), Choice: Choice{Family: f.name, ISA: isa}, row: row}
		if !s.prepare() {
			continue
		}
		if f.leastISA != nil {
			s.ISA = f.leastISA(s)
		} else {
			s.ISA = vectorISA(s)
		}
		s.traits = s.ISA.Traits()
		if f.knobs != nil {
			f.knobs.choose(s, core)
		}
		choices = append(choices, s.Choice)
	}
	return append(choices, Choice{Family: families[first].name, ISA: asm.Go})
}

// vectorISA drops the extensions that the stage's types do not need, so that its plan runs on more processors.
func vectorISA(s *Stage) asm.ISA {
	if !s.All(0, func(v *task.View) bool { return v.DType != formats.BFloat16 }) {
		return s.ISA.WithoutAMX()
	}
	if s.KR == 4 || s.KR == 2 && s.traits.Quads && !s.traits.SignedQuads {
		return s.ISA.ForDotProducts()
	}
	return s.ISA.Base()
}

// inTwoPasses reports whether a core takes a vector in two passes. It then stores a small tile
// while it multiplies the next.
func (s *Stage) inTwoPasses(core Core) bool {
	return core.PipeLanes > 0 && core.PipeLanes < s.traits.Lanes
}

// Variants returns other knobs for a choice that are worth timing. Some may not fit.
func Variants(t task.Task, c Choice) []Choice {
	var s Stage
	ok := s.start(t, c)
	if !ok || c.ISA == asm.Go || s.family().knobs == nil || !s.prepare() || !s.knobsFit() {
		return nil
	}
	var variants []Choice
	for _, change := range s.family().knobs.variants(&s) {
		v := s
		change(&v)
		if v.Choice != c && v.knobsFit() && !slices.Contains(variants, v.Choice) {
			variants = append(variants, v.Choice)
		}
	}
	return variants
}
