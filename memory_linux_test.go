package layoutopt_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/layoutopt/layoutopt"
)

// A limit on addresses holds for a whole process, so the test runs again in another.
func TestRefusedMemoryIsAnError(t *testing.T) {
	const child = "LAYOUTOPT_TEST_LITTLE_MEMORY"
	if os.Getenv(child) == "" {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), child+"=1")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	status, err := os.ReadFile("/proc/self/statm")
	check(t, err)
	mapped, err := strconv.Atoi(strings.Fields(string(status))[0])
	check(t, err)
	limit := uint64(mapped*os.Getpagesize() + 768<<20)
	check(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))

	// Each output takes 1 GiB.
	const side = 1 << 14
	models := map[string]string{
		"fixed":   "{name: t, op: Transpose, perm: [1, 0], inputs: x}, {name: y, op: MatMul, inputs: [t, x]}",
		"dynamic": "{name: i, op: NonZero, inputs: x}, {name: f, op: Cast, dtype: float32, inputs: i}, {name: t, op: Transpose, perm: [1, 0], inputs: f}, {name: y, op: MatMul, inputs: [t, f]}",
	}
	x := layoutopt.TensorOf(slices.Repeat([]float32{1}, side), 1, side)
	for name, nodes := range models {
		m, err := layoutopt.LoadBytes(fmt.Appendf(nil, "version: 1\ninputs: [{name: x, shape: [1, %d]}]\nnodes: [%s]\noutputs: [y]", side, nodes))
		check(t, err)
		for _, reference := range []bool{false, true} {
			p := compile(t, m, layoutopt.WithReference(reference), layoutopt.WithThreads(1))
			_, err := p.Run(t.Context(), x)
			wantError(t, err, "out of memory")
			if name == "fixed" {
				wantError(t, p.RunInto(t.Context(), []*layoutopt.Tensor{x}, p.NewOutputs()), "has no buffer")
			}
		}
	}
}
