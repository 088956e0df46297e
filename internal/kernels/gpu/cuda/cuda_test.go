//go:build cgo && unix

package cuda_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/nvrtc"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
)

func TestConformance(t *testing.T) {
	rounds := 1
	if gputest.Exhaustive() {
		rounds = 12
	}
	gputest.Check(t, gputest.OpenCUDA(t), append(gputest.Conformance(t, catalog.CUDA, rounds*gputest.Round), gputest.Functions(t, catalog.CUDA)...))
}

func TestStreams(t *testing.T) {
	d := gputest.OpenCUDA(t)
	gputest.CheckStreams(t, d, catalog.CUDA)
	gputest.CheckWarpIndices(t, d, catalog.CUDA)
	gputest.CheckSetConstants(t, d, "depthwise/f32/cuda/c4")
}

// session goes through every call of the back end, and returns those that the double logged.
func session(t *testing.T) ([]string, error) {
	log := filepath.Join(t.TempDir(), "calls")
	t.Setenv("DOUBLE_LOG", log)
	d, err := cuda.Open()
	var program backend.Program
	if err == nil {
		program, err = d.Compile(gputest.Doubling(catalog.CUDA))
	}
	if err == nil {
		var s backend.Stream
		s, err = program.NewStream()
		for _, times := range [][]time.Duration{nil, nil, nil, make([]time.Duration, 6)} {
			if err == nil {
				err = gputest.RunDoubling(s, times)
			}
		}
		err = errors.Join(err, program.Close())
	}
	calls, _ := os.ReadFile(log) // there is none if the first call fails
	return strings.Fields(string(calls)), err
}

func count(calls []string, function string) (n int) {
	for _, call := range calls {
		if call == function {
			n++
		}
	}
	return n
}

var releases = map[string]string{
	"cuMemAlloc_v2": "cuMemFree_v2", "cuMemAllocHost_v2": "cuMemFreeHost", "cuModuleLoadData": "cuModuleUnload",
	"cuStreamCreate": "cuStreamDestroy_v2", "cuEventCreate": "cuEventDestroy_v2", "cuStreamEndCapture": "cuGraphDestroy",
	"cuGraphInstantiateWithFlags": "cuGraphExecDestroy", "cuStreamBeginCapture_v2": "cuStreamEndCapture",
	"cuCtxPushCurrent_v2": "cuCtxPopCurrent_v2", "nvrtcCreateProgram": "nvrtcDestroyProgram",
}

func TestEveryFailureIsReportedAndLeaksNothing(t *testing.T) {
	gputest.UseDouble(t)
	all, err := session(t)
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(all)
	for _, victim := range slices.Compact(all) {
		t.Run(victim, func(t *testing.T) {
			if strings.HasPrefix(victim, "nvrtc") {
				if !gputest.Exhaustive() {
					t.Skip("it compiles anew")
				}
				t.Setenv(gpu.CacheVariable, "off")
			}
			t.Setenv("DOUBLE_FAIL", victim)
			calls, err := session(t)
			if err == nil || !strings.Contains(err.Error(), victim) {
				t.Errorf("got %v", err)
			}
			for acquire, release := range releases {
				// A failed pop hides what was made within it, and the context is then of no use.
				if release != victim && victim != "cuCtxPopCurrent_v2" && count(calls, acquire) != count(calls, release) {
					t.Errorf("%d of %s, but %d of %s", count(calls, acquire), acquire, count(calls, release), release)
				}
			}
		})
	}
}

func TestRunsReplayAndCompilingIsCached(t *testing.T) {
	gputest.UseDouble(t)
	t.Setenv("DOUBLE_CAPABILITY", "86") // which the double's NVRTC does not know, so PTX is used
	for _, compiles := range []int{1, 0} {
		calls, err := session(t)
		if err != nil {
			t.Fatal(err)
		}
		// Transfers cut the commands into two graphs. Three runs replay them, and the fourth is timed.
		for function, want := range map[string]int{
			"nvrtcGetPTX": compiles, "cuGraphInstantiateWithFlags": 2, "cuGraphLaunch": 6, "cuLaunchKernel": 2, "cuMemAlloc_v2": 2,
		} {
			if got := count(calls, function); got != want {
				t.Errorf("%d calls of %s, want %d", got, function, want)
			}
		}
	}
}

func TestOpenSaysWhatToDo(t *testing.T) {
	for _, c := range []struct{ variable, value, advice string }{
		{cuda.Variable, "/nowhere/libcuda.so.1", "install NVIDIA's driver"},
		{cuda.Variable, "libm.so.6", "has no cuGetErrorName"},
		{nvrtc.Variable, "/nowhere/libnvrtc.so", "install NVRTC 13"},
		{"DOUBLE_FAIL", "cuInit", "CUDA_VISIBLE_DEVICES"},
		{"DOUBLE_CAPABILITY", "70", "install NVRTC 12 (the CUDA toolkit, conda's cuda-nvrtc=12 or pip's nvidia-cuda-nvrtc-cu12)"},
		{"DOUBLE_DRIVER", "12040", "NVRTC 13 is newer than the driver: install NVRTC 12 (the CUDA toolkit, conda's cuda-nvrtc=12 or pip's nvidia-cuda-nvrtc-cu12)"},
		{"DOUBLE_DRIVER", "11040", "pip's nvidia-cuda-nvrtc-cu11"},
		{"DOUBLE_CAPABILITY", "52", "use the opencl target"},
	} {
		t.Run(c.advice, func(t *testing.T) {
			gputest.UseDouble(t)
			t.Setenv(c.variable, c.value)
			if _, err := cuda.Open(); err == nil || !strings.Contains(err.Error(), c.advice) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestNVRTCFindsItsBuiltins(t *testing.T) {
	gputest.UseDouble(t)
	folder := t.TempDir()
	library, err := os.ReadFile(os.Getenv(nvrtc.Variable))
	for _, name := range []string{"nvrtc.so", "libnvrtc-builtins.so.13.0"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), library, 0o700))
	}
	t.Setenv(nvrtc.Variable, filepath.Join(folder, "nvrtc.so"))
	_, failure := cuda.Open()
	loaded, _ := os.ReadFile("/proc/self/maps")
	if err != nil || failure != nil || !strings.Contains(string(loaded), filepath.Join(folder, "libnvrtc-builtins")) {
		t.Errorf("it is not open: %v, %v", err, failure)
	}
}

func TestGTX16HasNoTensorCores(t *testing.T) {
	gputest.UseDouble(t)
	t.Setenv("DOUBLE_CAPABILITY", "75")
	for name, want := range map[string]catalog.Capability{"NVIDIA GeForce GTX 1660 SUPER": catalog.NoTensorCores, "NVIDIA GeForce RTX 2060": catalog.Turing} {
		t.Setenv("DOUBLE_NAME", name)
		if d, err := cuda.Open(); err != nil || d.Capability() != want {
			t.Errorf("%s should count as %v (%v)", name, want, err)
		}
	}
}

// The library path is read when a process starts, so the test runs again in another.
func TestNVRTCIsChosenForTheCard(t *testing.T) {
	const inner = "DOUBLE_HAS_BOTH_VERSIONS"
	gputest.UseDouble(t)
	if os.Getenv(inner) == "" {
		library, err := os.ReadFile(os.Getenv(nvrtc.Variable))
		folder := t.TempDir()
		for _, name := range []string{"libnvrtc.so.12", "libnvrtc.so.13"} {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), library, 0o700))
		}
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
		again.Env = append(os.Environ(), inner+"=1", "LD_LIBRARY_PATH="+folder)
		if output, failure := again.CombinedOutput(); err != nil || failure != nil || !strings.Contains(string(output), "--- PASS") {
			t.Fatalf("%v, %v\n%s", err, failure, output)
		}
		return
	}
	t.Setenv(nvrtc.Variable, "")
	for capability, want := range map[string]string{"70": "NVRTC 12.0 for sm_70", "75": "NVRTC 13.0 for sm_75"} {
		t.Setenv("DOUBLE_CAPABILITY", capability)
		d, err := cuda.Open()
		if err != nil {
			t.Fatal(err)
		}
		if got := d.(*gpu.Device).Compiler(); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
