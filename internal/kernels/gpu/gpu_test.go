package gpu

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// copying returns a step that copies 64 bytes.
func copying(kernel string, from, to int) backend.Command {
	x := task.Dense(formats.Float32, task.Index{1, 16, 1, 1}, formats.NCHW)
	y := x
	x.Offset, y.Offset = from, to
	return backend.Command{Node: "n", Kernel: kernel, Tasks: []task.Task{task.Relayout(x, y)}}
}

const copyKernel = "copy/f32/cuda/c4"

func TestLinkRefuses(t *testing.T) {
	onHost := copying(copyKernel, 0, 64)
	onHost.Tasks[0].Out.Buffer = 1
	for _, c := range []struct {
		step backend.Command
		why  string
	}{
		{copying("reference", 0, 64), "not a GPU kernel's name"},
		{copying("copy/f32/opencl/c4", 0, 64), "cannot run it"},
		{copying("copy/f16/cuda/c4", 0, 64), "cannot run it"},
		{copying("pool/f32/cuda/c4", 0, 64), "cannot run it"},
		{copying("copy/f32/cuda/c0", 0, 64), "cannot run it"},
		{copying(copyKernel, 0, 68), "outside"},
		{copying(copyKernel, -4, 64), "outside"},
		{copying(copyKernel, 2, 64), "outside"},
		{onHost, "outside"},
		{backend.Command{Node: "n", Transfer: &backend.Transfer{From: 1, ToOffset: 100, Bytes: 29}}, "outside"},
		{backend.Command{Node: "n", Transfer: &backend.Transfer{To: 1, Bytes: -1}}, "outside"},
		{backend.Command{Node: "n", Transfer: &backend.Transfer{From: 1, To: 2, Bytes: 4}}, "neither side"},
	} {
		if _, err := Link(catalog.CUDA, []backend.Command{c.step}, 128); err == nil || !strings.Contains(err.Error(), c.why) || !strings.Contains(err.Error(), `"n"`) {
			t.Errorf("%+v: got %v, want %q", c.step, err, c.why)
		}
	}
}

func TestLayersShareAKernelIfAlignedAlike(t *testing.T) {
	plan, err := Link(catalog.CUDA, []backend.Command{copying(copyKernel, 0, 64), copying(copyKernel, 64, 128), copying(copyKernel, 4, 128)}, 256)
	if err != nil {
		t.Fatal(err)
	}
	name := func(step int) string { return plan.Steps[step].Launches[0].Kernel }
	if name(0) != name(1) || name(0) == name(2) || strings.Count(plan.Source, "KERNEL void") != 2 {
		t.Errorf("the kernels are %s, %s and %s", name(0), name(1), name(2))
	}
}

// A tally is a driver that counts its compilations, and whose binary is its version.
type tally struct {
	Driver
	version  string
	compiles int
	refuses  bool
}

func (*tally) API() catalog.API   { return catalog.CUDA }
func (d *tally) Compiler() string { return d.version }

func (d *tally) Compile(*Plan) (Module, []byte, error) {
	d.compiles++
	return nil, []byte(d.version), nil
}

func (d *tally) Load(_ *Plan, binary []byte) (Module, error) {
	if string(binary) != d.version {
		panic("a damaged binary reached the driver")
	}
	if d.refuses {
		return nil, errors.New("no")
	}
	return nil, nil
}

func TestCache(t *testing.T) {
	folder := t.TempDir()
	t.Setenv(CacheVariable, folder)
	d := &tally{version: "first"}
	expect := func(when string, compiles int) {
		t.Helper()
		d.compiles = 0
		if _, err := (Device{d}).Compile([]backend.Command{copying(copyKernel, 0, 64)}, 128); err != nil || d.compiles != compiles {
			t.Errorf("%s: %d compilations and %v, want %d", when, d.compiles, err, compiles)
		}
	}
	expect("at first", 1)
	expect("again", 0)

	files, err := filepath.Glob(filepath.Join(folder, "*"))
	if err != nil || len(files) != 1 || os.Truncate(files[0], 34) != nil {
		t.Fatal(files, err)
	}
	expect("with the file cut short", 1)
	d.refuses = true
	expect("when the driver refuses it", 1)

	if err := os.Chtimes(files[0], time.Time{}, time.Now().Add(-2*cacheLife)); err != nil {
		t.Fatal(err)
	}
	d.version, d.refuses = "second", false
	expect("with another compiler", 1)
	if _, err := os.Stat(files[0]); err == nil {
		t.Error("a stale file was kept")
	}
	for _, place := range []string{"off", filepath.Join(os.DevNull, "folder")} {
		t.Setenv(CacheVariable, place)
		expect("with the cache at "+place, 1)
	}
}
