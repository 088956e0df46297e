package host

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/profiles"
)

func describe(isa string) (m profiles.Machine, notices []string, err error) {
	m, err = Describe(graph.CPU, isa, notice.Logger(func(text string) { notices = append(notices, text) }))
	return m, notices, err
}

func TestHostTakesTheBestInstructionSet(t *testing.T) {
	m, notices, err := describe("")
	if err != nil || (len(notices) > 0) != (m.ISA == "go") || m.ISA != string(jit.Host()[0]) {
		t.Errorf("got %s with notices %q and error %v, want %s", m.ISA, notices, err, jit.Host()[0])
	}
	for _, isa := range asm.ISAs {
		m, _, err := describe(strings.ToUpper(string(isa)))
		if present := slices.Contains(jit.Host(), isa); present != (err == nil) || present && asm.ISA(m.ISA).Base() != isa.Base() {
			t.Errorf("asking for %s gives %s and error %v, on a processor with %s", isa, m.ISA, err, jit.Host())
		}
	}
	if _, _, err := describe("avx3"); err == nil || !strings.Contains(err.Error(), "avx2") {
		t.Errorf("an unknown name gives %v, want the nearest known one", err)
	}
}

func TestSelfCheckCatchesWrongCode(t *testing.T) {
	idle := func([]byte) (func(asm.Args) error, error) { return func(asm.Args) error { return nil }, nil }
	if err := selfCheck(asm.AVX2, codegen.Options{Emulate: idle}); err == nil {
		t.Error("code that does nothing passed")
	}
}

func TestHostStepsDownFromAFailedCheck(t *testing.T) {
	present := jit.Host()
	if len(present) == 1 {
		t.Skip("this processor has only the portable kernels")
	}
	check := checks()[present[0]]
	defer func() { checks()[present[0]] = check }()
	checks()[present[0]] = func() error { return errors.New("it gave a wrong answer") }

	m, notices, err := describe("")
	if err != nil || m.ISA != string(present[1]) || len(notices) != 1 || !strings.Contains(notices[0], "wrong answer") {
		t.Errorf("got %s with notices %q and error %v, want %s and one notice", m.ISA, notices, err, present[1])
	}
}
