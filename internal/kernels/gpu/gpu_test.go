package gpu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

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
		if _, err := Link(Target{API: catalog.CUDA}, []backend.Command{c.step}, 128); err == nil || !strings.Contains(err.Error(), c.why) || !strings.Contains(err.Error(), `"n"`) {
			t.Errorf("%+v: got %v, want %q", c.step, err, c.why)
		}
	}
}

func TestLayersShareAKernelIfAlignedAlike(t *testing.T) {
	plan, err := Link(Target{API: catalog.CUDA}, []backend.Command{copying(copyKernel, 0, 64), copying(copyKernel, 64, 128), copying(copyKernel, 4, 128)}, 256)
	if err != nil {
		t.Fatal(err)
	}
	name := func(step int) string { return plan.Commands[step].Launches[0].Kernel }
	if name(0) != name(1) || name(0) == name(2) || len(plan.Kernels) != 2 {
		t.Errorf("the kernels are %s, %s and %s", name(0), name(1), name(2))
	}
}

// A tally is a driver that counts the kernels that it compiles, and whose binary is its version and their source.
type tally struct {
	Driver
	version string
	refuses bool
	// compiled counts kernels. If together is not nil, each compilation waits there for the others.
	compiled atomic.Int32
	together *sync.WaitGroup
}

// listing is code that knows its kernels.
type listing string

func (listing) Close() error { return nil }

func (*tally) Target() Target     { return Target{API: catalog.CUDA} }
func (d *tally) Compiler() string { return d.version }

func (d *tally) Compile(source string) (Code, []byte, error) {
	d.compiled.Add(int32(strings.Count(source, "\nKERNEL(")))
	if d.together != nil {
		d.together.Done()
		d.together.Wait()
	}
	return listing(source), []byte(d.version + source + d.version), nil
}

func (d *tally) Load(binary []byte) (Code, error) {
	if !strings.HasPrefix(string(binary), d.version) || !strings.HasSuffix(string(binary), d.version) {
		panic("a damaged binary reached the driver")
	}
	if d.refuses {
		return nil, errors.New("no")
	}
	return listing(binary), nil
}

func (*tally) NewModule(p *Plan, code map[string]Code, _ []Buffer) (Module, error) {
	for _, k := range p.Kernels {
		if !strings.Contains(string(code[k.Name].(listing)), k.Text) {
			return nil, errors.New("a kernel is not in its code")
		}
	}
	return struct{ Module }{}, nil
}

// copies returns a command for each of some vector lengths, which is a kernel of its own.
func copies(lanes ...int) (commands []backend.Command) {
	for _, n := range lanes {
		commands = append(commands, copying(fmt.Sprint("copy/f32/cuda/c", n), 0, 64))
	}
	return commands
}

func TestKernelsCompileSideBySide(t *testing.T) {
	t.Setenv(CacheVariable, "off")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	d := &tally{together: new(sync.WaitGroup)}
	d.together.Add(3) // so one compilation after another would never end
	if _, err := NewDevice(d).Compile(copies(1, 2, 4), 128); err != nil || d.compiled.Load() != 3 {
		t.Errorf("%d kernels, and %v", d.compiled.Load(), err)
	}
}

func TestCache(t *testing.T) {
	folder := t.TempDir()
	t.Setenv(CacheVariable, folder)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that kernels share a binary
	d := &tally{version: "first"}
	expect := func(when string, compiles int32, lanes ...int) {
		t.Helper()
		d.compiled.Store(0)
		if _, err := NewDevice(d).Compile(copies(lanes...), 128); err != nil || d.compiled.Load() != compiles {
			t.Errorf("%s: %d kernels compiled and %v, want %d", when, d.compiled.Load(), err, compiles)
		}
	}
	expect("at first", 2, 4, 2)
	expect("again", 0, 4, 2)
	expect("in a program with one new kernel", 1, 1, 2)

	files, err := filepath.Glob(filepath.Join(folder, "*", "*-d"))
	for _, file := range files {
		err = errors.Join(err, os.Truncate(file, 100))
	}
	if err != nil || len(files) != 2 {
		t.Fatal(files, err)
	}
	expect("with the binaries cut short", 1, 4)
	expect("once it is mended", 0, 4)
	d.refuses = true
	expect("when the driver refuses it", 1, 4)
	d.version, d.refuses = "second", false
	expect("with another compiler", 1, 4)
	for _, place := range []string{"off", filepath.Join(os.DevNull, "folder")} {
		t.Setenv(CacheVariable, place)
		expect("with the cache at "+place, 1, 4)
	}
}
