//go:build cgo && unix

package nvrtc_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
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

// openOldest returns the oldest NVRTC that the docs promise, which .ci/gpu.sh names.
func openOldest(t *testing.T) *nvrtc.Compiler {
	t.Setenv(nvrtc.Variable, cmp.Or(os.Getenv("GPU_OLDEST_NVRTC"), "libnvrtc.so.12"))
	return open(t)
}

// variants returns one layer for each kernel name that the catalog offers.
func variants(t *testing.T, in ...formats.Format) (cases []gputest.Case) {
	named := map[string]bool{}
	for _, c := range slices.Concat(gputest.Layers(t, profiles.Machine{Target: profiles.CUDA}, in...)...) {
		if !named[c.Kernel] {
			named[c.Kernel], cases = true, append(cases, c)
		}
	}
	return cases
}

func link(t *testing.T, target gpu.Target, cases ...gputest.Case) *gpu.Plan {
	var arena gputest.Arena
	var commands []backend.Command
	for _, c := range cases {
		commands = append(commands, arena.Commands(c)...)
	}
	plan, err := gpu.Link(target, commands, arena.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

var usage = regexp.MustCompile(`Function properties for (\w+)\n.* (\d+ bytes stack frame, \d+ bytes spill stores, \d+ bytes spill loads)`)

// An array that stays in local memory is as slow as a spill, so the stack must be empty too.
// Every fifth kernel goes to the oldest NVRTC instead, which need only compile it.
func TestNoVariantSpills(t *testing.T) {
	compiler, oldest := open(t), openOldest(t)
	common := variants(t, formats.NHWC, formats.NCHW, formats.NCHW4)
	for i, capability := range []catalog.Capability{75, 80, 90} {
		name := []string{"t4", "a100", "h100"}[i]
		cases := gputest.MMATiles(t, name)
		if gputest.Exhaustive() {
			// Compiling is slow, so each architecture has a share.
			kinds := [][]gputest.Case{cases, gputest.MMAFormats(t, name), gputest.PairedLayers(t, name), common}
			cases = nil
			for _, kind := range kinds {
				cases = append(cases, gputest.Share(kind, i, 3)...)
			}
		} else {
			cases = append(cases, common[i])
		}
		architecture := fmt.Sprint("sm_", int(capability))
		plan := link(t, gpu.Target{API: catalog.CUDA, Capability: capability, Overlap: capability >= 90}, cases...)
		owners := map[string]string{}
		for _, c := range plan.Commands {
			for _, launch := range c.Launches {
				owners[launch.Kernel] = c.Node
			}
		}
		t.Logf("%d kernels for %s", len(plan.Kernels), architecture)
		var older, newer []gpu.Kernel
		for j, k := range plan.Kernels {
			if j%5 == i {
				older = append(older, k)
			} else {
				newer = append(newer, k)
			}
		}
		t.Run(architecture+" by the oldest NVRTC", func(t *testing.T) {
			t.Parallel()
			if _, _, err := oldest.Compile(plan.Source(older), architecture); err != nil {
				t.Error(err)
			}
		})
		for kernels := range slices.Chunk(newer, 24) {
			t.Run(architecture, func(t *testing.T) {
				t.Parallel()
				image, log, err := compiler.Compile(plan.Source(kernels), architecture, "--ptxas-options=--verbose")
				if err != nil || !bytes.HasPrefix(image, []byte("\x7fELF")) {
					t.Fatalf("no cubin: %v", err)
				}
				reports := usage.FindAllStringSubmatch(log, -1)
				if len(reports) != len(kernels) {
					t.Errorf("%d reports on %d kernels:\n%s", len(reports), len(kernels), log)
				}
				for _, r := range reports {
					if r[2] != "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" {
						t.Errorf("%s has %s", owners[r[1]], r[2])
					}
				}
			})
		}
	}
}

// ptx returns the code of the one layer that has a kernel.
func ptx(t *testing.T, target gpu.Target, kernel string, among []gputest.Case) string {
	plan := link(t, target, among[slices.IndexFunc(among, func(c gputest.Case) bool { return c.Kernel == kernel })])
	code, _, err := open(t).Compile(plan.Source(plan.Kernels), fmt.Sprint("compute_", int(target.Capability)))
	if err != nil {
		t.Fatal(err)
	}
	return string(code)
}

// The compiler may move a non-coherent load ahead of the wait for the last launch.
func TestOverlappedKernelsLoadTensorsCoherently(t *testing.T) {
	layers := variants(t, formats.NHWC)
	for _, overlap := range []bool{false, true} {
		code := ptx(t, gpu.Target{API: catalog.CUDA, Capability: 90, Overlap: overlap}, "relayout/f32/cuda/c4", layers)
		wait, load := strings.Index(code, "griddepcontrol.wait"), strings.Index(code, "ld.global")
		if strings.Contains(code, "ld.global.nc") == overlap || (wait >= 0) != overlap || load < wait {
			t.Errorf("with overlap %t:\n%s", overlap, code)
		}
	}
}

func TestKernelsUseTheInstructionsMeant(t *testing.T) {
	layers := slices.Concat(variants(t, formats.NHWC, formats.NCHW),
		gputest.MMALayers(t, "t4", 1, formats.NHWC, formats.Uint8)[0], gputest.MMALayers(t, "a100", 1, formats.NHWC, formats.Float16)[0])
	for _, want := range []struct {
		kernel     string
		capability catalog.Capability
		counts     map[string]int
	}{
		// Each of 6x4 inputs and 9 weights, and the bias, is read once, 16 bytes at a time.
		{"depthwise/f32/cuda/c4w2h4", 75, map[string]int{"ld.global": 34, "ld.global.nc.v4": 34, "st.global.v4": 8, "fma.rn": 9 * 32}},
		// The bias takes no addition, a clamp one instruction for each bound, and two outputs one conversion.
		{"depthwise/f16/cuda/c8w2h2", 80, map[string]int{"add.rn.f32": 0, ".NaN.f32": 2 * 32, "cvt.rn.f16x2": 16}},
		{"depthwise/i8/cuda/c4w2h4-dot", 75, map[string]int{"dp4a": 3 * 32, "fma": 0}},
		{"depthwise/i8/cuda/c1w16h4-dot", 75, map[string]int{"dp4a": 3 * 64, "st.global.v4": 4}},
		{"relayout/i8/cuda/c16", 75, map[string]int{"ld.global": 2, "ld.global.nc.v4": 2, "st.global.v4": 2}},
		// A thread moves 64 bytes, which pass through shared memory as 16 words.
		{"relayout/i8/cuda/c16-words", 75, map[string]int{"ld.global.nc.v4": 4, "st.shared": 16, "st.global.v4": 4}},
		// A step is 8 copies, once ahead of the loop and once in it, and two parts of 8 ldmatrix and 32 mma.
		{"mma/f16/cuda/c128w128d64s4g4", 80, map[string]int{"cp.async.cg": 16, "ldmatrix": 16, "mma.sync.aligned.m16n8k16": 64}},
		{"mma/u8/cuda/c64w64d128s2g4", 75, map[string]int{"cp.async": 0, "mma.sync.aligned.m8n8k16.row.col.s32.u8.s8": 4 * 4 * (8 + 2)}},
	} {
		code := ptx(t, gpu.Target{API: catalog.CUDA, Capability: want.capability}, want.kernel, layers)
		for instruction, count := range want.counts {
			if got := strings.Count(code, instruction); got != count {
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
