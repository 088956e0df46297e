//go:build cgo && unix

package nvrtc_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/nvrtc"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

func open(t *testing.T) *nvrtc.Compiler {
	c, err := nvrtc.Open(13, 90)
	gputest.Need(t, err)
	return c
}

// variants returns one layer for each kernel name that the catalogue offers, of those that keep passes.
func variants(t *testing.T, keep func(gputest.Case) bool, in ...formats.Format) (cases []gputest.Case) {
	named := map[string]bool{}
	for _, c := range slices.Concat(gputest.Layers(t, profiles.Machine{Target: profiles.CUDA}, in...)...) {
		if !named[c.Kernel] && keep(c) {
			named[c.Kernel], cases = true, append(cases, c)
		}
	}
	return cases
}

func link(t *testing.T, cases ...gputest.Case) string {
	var arena gputest.Arena
	var steps []backend.Command
	for _, c := range cases {
		steps = append(steps, arena.Place(c).Command)
	}
	plan, err := gpu.Link(gpu.Target{API: catalog.CUDA, Capability: catalog.Newest}, steps, arena.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Source(plan.Kernels)
}

var usage = regexp.MustCompile(`Function properties for (\w+)\n.* (\d+ bytes stack frame, \d+ bytes spill stores, \d+ bytes spill loads)`)

// An array that stays in local memory is as slow as a spill, so the stack must be empty too.
func TestNoVariantSpills(t *testing.T) {
	compiler := open(t)
	cases := variants(t, func(gputest.Case) bool { return true }, formats.NHWC, formats.NCHW, formats.NCHW4)
	if !gputest.Exhaustive() {
		cases = cases[:2]
	}
	for _, target := range []string{"sm_75", "sm_90"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			image, log, err := compiler.Compile(link(t, cases...), target, "--ptxas-options=--verbose")
			if err != nil || !bytes.HasPrefix(image, []byte("\x7fELF")) {
				t.Fatalf("no cubin: %v", err)
			}
			reports := usage.FindAllStringSubmatch(log, -1)
			if len(reports) < len(cases)*9/10 { // a few names share a text
				t.Errorf("%d reports on %d variants:\n%s", len(reports), len(cases), log)
			}
			for _, r := range reports {
				if r[2] != "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" {
					t.Errorf("%s has %s", r[1], r[2])
				}
			}
			t.Logf("%d variants", len(cases))
		})
	}
}

func TestKernelsUseTheInstructionsMeant(t *testing.T) {
	compiler := open(t)
	for _, want := range []struct {
		kernel string
		counts map[string]int
	}{
		// Each of 6x4 inputs and 9 weights, and the bias, is read once, 16 bytes at a time.
		{"depthwise/f32/cuda/c4w2h4", map[string]int{"ld.global": 34, "ld.global.nc.v4": 34, "st.global.v4": 8, "fma.rn": 9 * 32}},
		{"depthwise/i8/cuda/c4w2h4-dot", map[string]int{"dp4a": 3 * 32, "fma": 0}},
		{"relayout/i8/cuda/c16", map[string]int{"ld.global": 2, "ld.global.nc.v4": 2, "st.global.v4": 2}},
		// A thread moves 64 bytes, which pass through shared memory as 16 words.
		{"relayout/i8/cuda/c16-words", map[string]int{"ld.global.nc.v4": 4, "st.shared": 16, "st.global.v4": 4}},
	} {
		cases := variants(t, func(c gputest.Case) bool { return c.Kernel == want.kernel }, formats.NHWC)
		ptx, _, err := compiler.Compile(link(t, cases...), "compute_75")
		if err != nil {
			t.Fatal(err)
		}
		for instruction, count := range want.counts {
			if got := strings.Count(string(ptx), instruction); got != count {
				t.Errorf("%s has %d of %s, want %d", want.kernel, got, instruction, count)
			}
		}
	}
}

func TestErrorsCarryTheLog(t *testing.T) {
	if _, _, err := open(t).Compile("int x = nonsense;", "sm_75"); err == nil || !strings.Contains(err.Error(), "nonsense") {
		t.Errorf("got %v", err)
	}
}
