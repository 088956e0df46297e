// Package host finds what this processor can run, and checks it before any kernel relies on it.
package host

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/profiles"
)

// Describe describes this machine's processor, with its best instruction set or the best variant of
// the one named, and its GPU if device is one. An instruction set is checked against known answers on first
// use. If it fails, or the system refuses executable pages, the next one down takes its place with a warning.
func Describe(device graph.Device, isa string, log *slog.Logger) (m profiles.Machine, err error) {
	best, err := bestISA(asm.ISA(strings.ToLower(isa)), log)
	if err != nil {
		return m, err
	}
	m = profiles.Machine{Target: targetOf(runtime.GOARCH), ISA: string(best), Threads: Threads()}
	if m.Core, err = Core(best); err != nil || cmp.Or(device, graph.CPU) == graph.CPU {
		return m, err
	}
	gpu, err := backend.Open(device)
	if err != nil {
		return m, err
	}
	m.Target, m.GPU, m.Capability, m.Without = profiles.Target(device), gpu.Name(), int(gpu.Capability()), gpu.Faulty()
	return m, nil
}

func bestISA(asked asm.ISA, log *slog.Logger) (asm.ISA, error) {
	present := jit.Host()
	first := slices.IndexFunc(present, func(i asm.ISA) bool { return asked == "" || i == asked || i.Base() == asked })
	if asked != "" && asked.Base() == "" {
		return "", suggest.Unknown("instruction set", asked, asm.ISAs)
	}
	if first < 0 {
		return "", fmt.Errorf("this processor lacks %s: it has %s", asked, present)
	}
	cause := "no code can be generated for this processor"
	if err := Check(present[first]); err != nil {
		cause = fmt.Sprintf("%s cannot be used (%v)", present[first], err)
	}
	best := first + slices.IndexFunc(present[first:], func(i asm.ISA) bool { return Check(i) == nil }) // the last always is
	if present[best] == asm.Go && asked != asm.Go {
		log.Warn(cause + ", so the portable kernels run, which are far slower")
	} else if best > first {
		log.Warn(fmt.Sprintf("%s, so %s takes its place", cause, present[best]))
	}
	return present[best], nil
}

// targetOf returns the target of a GOARCH. One that has only the portable kernels borrows X86's formats.
func targetOf(arch string) profiles.Target {
	if strings.HasPrefix(arch, "arm") {
		return profiles.ARM
	}
	return profiles.X86
}
