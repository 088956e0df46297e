// Package host finds what this processor can run, and checks it before any kernel relies on it.
package host

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/profiles"
)

// Describe describes this machine's processor, with its best instruction set or the best variant of
// the one named. An instruction set is checked against known answers on first use. If it fails,
// or the system refuses executable pages, the next one down takes its place and a notice says so.
func Describe(isa string) (m profiles.Machine, notices []string, err error) {
	m = profiles.Machine{Target: targetOf(runtime.GOARCH), Threads: Threads()}
	present := jit.Host()
	if asked := asm.ISA(strings.ToLower(isa)); asked != "" {
		if asked.Family() == "" {
			return m, nil, suggest.Unknown("instruction set", asked, asm.ISAs)
		}
		best := slices.IndexFunc(present, func(i asm.ISA) bool { return i == asked || i.Family() == asked })
		if best < 0 {
			return m, nil, fmt.Errorf("this processor lacks %s: it has %s", asked, present)
		}
		present = present[best:]
	}
	for i, candidate := range present {
		err := Check(candidate)
		m.ISA = string(candidate)
		if err == nil {
			break
		}
		notices = append(notices, fmt.Sprintf("%s cannot be used (%v), so %s takes its place", candidate, err, present[i+1]))
	}
	m.Core, err = Core(asm.ISA(m.ISA))
	return m, notices, err
}

// targetOf returns the target of a GOARCH. One that has only the portable kernels borrows X86's formats.
func targetOf(arch string) profiles.Target {
	if strings.HasPrefix(arch, "arm") {
		return profiles.ARM
	}
	return profiles.X86
}
