// Package gputest holds the GPU kernels' conformance test, and the devices to run it on.
package gputest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/nvrtc"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/opencl"
)

// Exhaustive reports whether tests should take minutes rather than seconds, and insist on their tools.
func Exhaustive() bool { return os.Getenv("CI") != "" }

// Slow skips a test that compiles kernels of its own, but in CI and on a real card.
func Slow(t testing.TB) {
	t.Helper()
	if !Exhaustive() && os.Getenv("GPU_HARDWARE") == "" {
		t.Skip("it compiles anew: set CI to run it")
	}
}

// everyVariant reports whether GPU_EVERY_VARIANT asks for the whole of what even CI only samples.
func everyVariant() bool { return os.Getenv("GPU_EVERY_VARIANT") != "" }

// Share returns every nth item from the ith on, or all of them if GPU_EVERY_VARIANT is set.
func Share[T any](all []T, i, n int) (share []T) {
	if everyVariant() {
		return all
	}
	for ; i < len(all); i += n {
		share = append(share, all[i])
	}
	return share
}

// must ends a test that has met an error.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Need skips a test if a tool is missing, except under CI, where it fails it.
func Need(t testing.TB, err error) {
	t.Helper()
	if err != nil && Exhaustive() {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// OpenOpenCL returns the OpenCL device. It leaves the user's kernel cache alone.
func OpenOpenCL(t testing.TB) backend.Device {
	t.Helper()
	t.Setenv(gpu.CacheVariable, t.TempDir())
	d, err := opencl.Open()
	Need(t, err)
	return d
}

// OpenCUDA returns the double's device, or the real one if GPU_HARDWARE is set.
func OpenCUDA(t testing.TB) backend.Device {
	t.Helper()
	if os.Getenv("GPU_HARDWARE") == "" {
		UseDouble(t)
	}
	t.Setenv(gpu.CacheVariable, t.TempDir())
	d, err := cuda.Open()
	must(t, err)
	return d
}

//go:embed double
var doubleSources embed.FS

// UseDouble makes cuda.Open find a double of the driver and of NVRTC, which compiles kernels for
// the host and enforces the driver's documented rules. Its sources say how to steer it.
func UseDouble(t testing.TB) {
	t.Helper()
	home, err := buildDouble(t.Context())
	Need(t, err)
	t.Setenv(gpu.CacheVariable, t.TempDir())
	t.Setenv("DOUBLE_HOME", home)
	t.Setenv(cuda.Variable, filepath.Join(home, "double.so"))
	t.Setenv(nvrtc.Variable, filepath.Join(home, "double.so"))
}

// buildDouble returns a folder that is named after the double's sources, so that tests share it.
func buildDouble(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("the CUDA driver double needs Linux")
	}
	sources, err := fs.Sub(doubleSources, "double")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range []string{"call.h", "device.h", "driver.cc", "machine.cc", "machine.h", "nvrtc.cc"} {
		data, err := fs.ReadFile(sources, name)
		if err != nil {
			return "", err
		}
		hash.Write(data)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "layoutopt", fmt.Sprintf("double-%.8x", hash.Sum(nil)))
	if _, err := os.Stat(home); err == nil {
		return home, nil
	}
	draft := fmt.Sprint(home, ".", os.Getpid())
	if err := os.CopyFS(draft, sources); err != nil {
		return "", err
	}
	compile := exec.CommandContext(ctx, "sh", "-c", "${CXX:-c++} -std=c++17 -fPIC -O2 -c machine.cc && "+
		"${CXX:-c++} -std=c++17 -shared -fPIC driver.cc nvrtc.cc machine.o -o double.so -ldl")
	compile.Dir = draft
	if output, failure := compile.CombinedOutput(); failure != nil {
		err = fmt.Errorf("the CUDA driver double needs a C++ compiler: %w\n%s", failure, output)
	} else if os.Rename(draft, home) != nil {
		_, err = os.Stat(home) // another test may have got there first
	}
	return home, cmp.Or(err, os.RemoveAll(draft))
}
