//go:build cgo && unix

package cuda_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/opr"
)

func TestMMAConformance(t *testing.T) {
	rounds := map[string]int{"90": 1}
	if gputest.Exhaustive() {
		rounds = map[string]int{"90": 12, "75": 3}
	}
	if os.Getenv("GPU_HARDWARE") != "" {
		rounds = map[string]int{"present": 24}
	}
	for capability, count := range rounds {
		t.Run(fmt.Sprint("capability ", capability), func(t *testing.T) {
			t.Setenv("DOUBLE_CAPABILITY", capability)
			d := gputest.OpenCUDA(t)
			if d.Capability() < catalog.Turing {
				t.Skipf("%s has no mma.sync", d.Name())
			}
			gputest.Check(t, d, gputest.MMAConformance(t, d.Capability(), count*gputest.MMARound))
		})
	}
}

// counts is a line of the double's DOUBLE_COUNTS.
type counts struct{ requests, conflicts, tensorBytes, tensorSectors, constantBytes, constantSectors int }

// counted runs cases of one launch each on the double, and returns what it counts of them.
func counted(t *testing.T, d backend.Device, cases []gputest.Case) []counts {
	file := filepath.Join(t.TempDir(), "counts")
	t.Setenv("DOUBLE_COUNTS", file)
	gputest.Check(t, d, cases)
	text, err := os.ReadFile(file)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if err != nil || len(lines) < len(cases) {
		t.Fatalf("%d lines for %d cases, %v", len(lines), len(cases), err)
	}
	all := make([]counts, len(cases))
	for i, line := range lines[len(lines)-len(cases):] { // the known-answer checks come first
		c := &all[i]
		if _, err := fmt.Sscan(line, new(string), &c.requests, &c.conflicts, &c.tensorBytes, &c.tensorSectors, &c.constantBytes, &c.constantSectors); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func onDouble(t *testing.T) {
	if os.Getenv("GPU_HARDWARE") != "" {
		t.Skip("it needs the double")
	}
}

func TestTilesHaveNoBankConflictsAndFillTheirSectors(t *testing.T) {
	onDouble(t)
	gputest.Slow(t)
	for name, capability := range map[string]string{"h100": "90", "t4": "75"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("DOUBLE_CAPABILITY", capability)
			cases := gputest.MMATiles(t, name)
			if name == "t4" { // whose tiles lie in shared memory as the others' do
				cases = gputest.Share(cases, 0, 2)
			}
			cases = append(cases, gputest.MMAFormats(t, name)...)
			for i, n := range counted(t, gputest.OpenCUDA(t), cases) {
				c := cases[i]
				if n.requests == 0 || n.conflicts != 0 {
					t.Errorf("%v: %d bank conflicts in %d requests", c, n.conflicts, n.requests)
				}
				x, y := c.Node.Inputs[0], c.Node.Outputs[0]
				if x.Format != formats.NHWC || y.Format != formats.NHWC {
					continue
				}
				// A warp with 16 channels of bytes cannot fill a sector of the output.
				k, _ := catalog.Parse(c.Kernel)
				if _, channels, _ := k.WarpTile(); channels*y.DType.Size() >= 32 && n.tensorBytes != 32*n.tensorSectors {
					t.Errorf("%v: it uses %d bytes of %d sectors of its tensors", c, n.tensorBytes, n.tensorSectors)
				}
				// Padding that is not zeros is copied from 16 bytes of the constants.
				filled := x.ZeroPoint != 0 && c.Node.Op.(opr.ConvBias).Pad != [4]int{}
				if n.constantSectors == 0 || !filled && n.constantBytes != 32*n.constantSectors {
					t.Errorf("%v: it uses %d bytes of %d sectors of its weights", c, n.constantBytes, n.constantSectors)
				}
			}
			t.Logf("%d kernels", len(cases))
		})
	}
}

func oneTile(t *testing.T) []gputest.Case {
	return gputest.MMALayers(t, "h100", 1, formats.NHWC, formats.Float16)[0][:1]
}

// edited is a driver that compiles each source with a replacement.
type edited struct {
	gpu.Driver
	old, new string
}

func (e edited) Compile(source string) (gpu.Code, []byte, error) {
	if !strings.Contains(source, e.old) {
		return nil, nil, errors.New("the source has no " + e.old)
	}
	code, _, err := e.Driver.Compile(strings.ReplaceAll(source, e.old, e.new))
	return code, nil, err
}

// The double is of use only if a wrong kernel goes wrong on it. The known-answer check is the judge.
func TestTheDoubleShowsAMissingWait(t *testing.T) {
	onDouble(t)
	t.Setenv(cuda.OverlapVariable, "off")
	var arena gputest.Arena
	commands := []backend.Command{arena.Place(oneTile(t)[0]).Command}
	faults := [][2]string{{"await_copies<STAGES - 2>", "await_copies<STAGES - 1>"}, {"\tBARRIER;\n\tconst bool fetches", "const bool fetches"}}
	if !gputest.Exhaustive() {
		faults = faults[:1]
	}
	for _, fault := range faults {
		d := gpu.NewDevice(edited{gputest.OpenCUDA(t).(*gpu.Device).Driver, fault[0], fault[1]})
		if _, err := d.Compile(commands, arena.Bytes); !errors.Is(err, backend.ErrLacksKernel) || !strings.Contains(err.Error(), " gave ") {
			t.Errorf("with %q for %q: got %v", fault[1], fault[0], err)
		}
		if d.Faulty() != "mma" {
			t.Errorf("it is without %q", d.Faulty())
		}
	}
}

func TestTheDoubleCountsConflicts(t *testing.T) {
	onDouble(t)
	gputest.Slow(t)
	t.Setenv(cuda.OverlapVariable, "off")
	d := gpu.NewDevice(edited{gputest.OpenCUDA(t).(*gpu.Device).Driver, "reversed * 16 % ROW_BYTES", "0"})
	if n := counted(t, d, oneTile(t))[0]; n.conflicts < n.requests {
		t.Errorf("with no swizzle, there are %d conflicts in %d requests", n.conflicts, n.requests)
	}
}

// mma.sync would drop the low bits, and so shrink every layer's results.
func TestTF32RoundsToNearest(t *testing.T) {
	gputest.Slow(t)
	d := gputest.OpenCUDA(t)
	if d.Capability() < catalog.Ampere {
		t.Skipf("%s has no TF32", d.Name())
	}
	// Each of these is 1 to the nearest TF32, and 1 - 2^-11 if truncated: 50 times what Check allows.
	almostOne := func(t *graph.Tensor) { t.SetFloat64s(slices.Repeat([]float64{1 - 1.0/(1<<20)}, t.Shape.Size())) }
	m := gputest.Maker{Rand: rand.New(rand.NewPCG(1, 1))}
	conv := m.Conv(opr.Square(1, 1, 0), 1, 16, 16, false)
	almostOne(conv.Weight)
	c := gputest.NewCase(t, m.Rand, "convolution", opr.ConvBias{Conv: conv}, formats.Plain(formats.NHWC), m.Tensor(1, 16, 2, 2))
	product := gputest.NewCase(t, m.Rand, "product", opr.MatMul{}, formats.Plain(formats.NCHW), m.Tensor(4, 16), m.Tensor(16, 16))
	for _, in := range slices.Concat(c.Inputs, product.Inputs) {
		almostOne(in)
	}
	c.Kernel, product.Kernel = "mma/tf32/cuda/c32w32d64s2g4", "mma/tf32/cuda/c32w32d64s2g4"
	gputest.Check(t, d, []gputest.Case{c, product})
}
