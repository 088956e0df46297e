package gpu

import (
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A knownAnswer is some kernels on small whole numbers, whose float32 results are exact.
type knownAnswer struct {
	commands []backend.Command
	arena    []byte
	results  []task.View
	want     []func(at task.Index) float64
}

// tensor adds a view to the arena, with the elements that value gives.
func (k *knownAnswer) tensor(d formats.DType, shape task.Index, value func(at task.Index) float64) task.View {
	const alignment = 256
	v := task.Dense(d, shape, formats.NHWC)
	v.Offset = len(k.arena)
	data := raw.Aligned(task.RoundUp(v.Span(), alignment))
	for _, i := range formats.Shape(shape[:]).Indices() {
		raw.Set(d, data, v.At(task.Index(i))/d.Size(), value(task.Index(i)))
	}
	k.arena = append(k.arena, data...)
	return v
}

// expect adds a kernel that computes t into a new tensor of that shape.
func (k *knownAnswer) expect(kernel catalog.Kernel, t task.Task, shape task.Index, want func(at task.Index) float64) task.View {
	t.Out = k.tensor(formats.Float32, shape, func(task.Index) float64 { return -1 })
	k.commands = append(k.commands, backend.Command{Node: "check", Kernel: kernel.String(), Tasks: []task.Task{t}})
	k.results, k.want = append(k.results, t.Out), append(k.want, want)
	return t.Out
}

func (k *knownAnswer) run(d *Device, target Target) error {
	size := len(k.arena)
	commands := append([]backend.Command{{Transfer: &backend.Transfer{From: 1, Bytes: size}}}, k.commands...)
	commands = append(commands, backend.Command{Transfer: &backend.Transfer{To: 2, Bytes: size}})
	program, err := d.compile(target, commands, size)
	if err != nil {
		return err
	}
	after := raw.Aligned(size)
	stream, err := program.NewStream()
	if err == nil {
		err = stream.Run(task.Span{To: len(commands)}, [][]byte{nil, k.arena, after}, nil)
	}
	if err = errors.Join(err, program.Close()); err != nil {
		return err
	}
	for n, y := range k.results {
		for _, i := range formats.Shape(y.Shape[:]).Indices() {
			if got, want := raw.Get(y.DType, after[y.Offset+y.At(task.Index(i)):], 0), k.want[n](task.Index(i)); got != want {
				return fmt.Errorf("%s gave %v for %v", k.commands[n].Kernel, got, want)
			}
		}
	}
	return nil
}

// scrambled returns whole numbers from 0 to 6 that repeat along no axis within a tile.
func scrambled(at task.Index) float64 {
	return float64(uint32(at[0]*7919+at[1]*601+at[2]*53+at[3]+1) * 2654435761 >> 16 % 7)
}

// checkOverlap runs a chain of launches, each of which adds 1 to all that the one before it wrote.
func (d *Device) checkOverlap(target Target) error {
	var k knownAnswer
	shape := task.Index{1, 4096, 1, 1}
	kernel := catalog.Kernel{Family: catalog.Elemwise, API: target.API, Knobs: catalog.Knobs{Channels: 4, Columns: 1, Rows: 1, Slices: 1}}
	x := k.tensor(formats.Float32, shape, scrambled)
	for i := range 8 {
		t := task.Task{Op: task.Map{}, In: []task.View{x}, Post: []task.PostOp{{Func: "add", Alpha: 1}}}
		x = k.expect(kernel, t, shape, func(at task.Index) float64 { return scrambled(at) + float64(i+1) })
	}
	return k.run(d, target)
}

// checkMMA runs a padded 3x3 convolution by 16-byte copies, and again by narrower ones with its depth
// split among warps. Floats also run a MatMul, which transposes its second operand.
func (d *Device) checkMMA(target Target, dtype formats.DType) error {
	var k knownAnswer
	kernel := catalog.Kernel{Family: catalog.MMA, DType: dtype, TF32: dtype == formats.Float32, API: target.API}
	kernel.Knobs = catalog.Knobs{Channels: 64, Columns: 64, Rows: 1, Slices: 1, Depth: 64, Stages: 3, Warps: 4}
	k.convolution(kernel, 32)
	if dtype.IsFloat() {
		k.matMul(kernel)
	}
	kernel.Channels, kernel.Columns, kernel.Slices = 32, 32, 2
	k.convolution(kernel, 12)
	return k.run(d, target)
}

func (k *knownAnswer) convolution(kernel catalog.Kernel, inputs int) {
	const outputs, side = 40, 9
	x := k.tensor(kernel.DType, task.Index{1, inputs, side, side}, scrambled)
	slide := task.Slide{Kernel: 3, Stride: 1, Dilation: 1, Pad: 1}
	f := task.Filter{Groups: 1, Inputs: inputs, Outputs: outputs, WeightType: formats.Float32}
	f.WeightAt = func(output, input, ky, kx int) int { return ((output*inputs+input)*3+ky)*3 + kx }
	if kernel.DType.IsByte() {
		x.Zero, f.WeightType = 2, formats.Int8
		f.Zero, f.Multiplier = func(int) int32 { return -1 }, func(int) float32 { return 1 }
	}
	f.Weights = raw.Aligned(outputs * inputs * 9 * f.WeightType.Size())
	weights := formats.Shape{outputs, inputs, 3, 3}
	for position, i := range weights.Indices() {
		raw.Set(f.WeightType, f.Weights, position, scrambled(task.Index(i))-3)
	}
	t := task.Task{Op: task.Conv{Window: task.Window{slide, slide}, Filter: f}, In: []task.View{x}}
	k.expect(kernel, t, task.Index{1, outputs, side, side}, func(at task.Index) (sum float64) {
		for _, i := range weights[1:].Indices() {
			h, w, weight := at[task.H]+i[1]-1, at[task.W]+i[2]-1, scrambled(task.Index{at[task.C], i[0], i[1], i[2]})-3
			if f.Zero != nil {
				weight -= float64(f.Zero(at[task.C]))
			}
			if h >= 0 && h < side && w >= 0 && w < side {
				sum += (scrambled(task.Index{0, i[0], h, w}) - float64(x.Zero)) * weight
			}
		}
		return sum
	})
}

func (k *knownAnswer) matMul(kernel catalog.Kernel) {
	const rows, depth, columns = 24, 72, 40
	left := k.tensor(kernel.DType, task.Index{1, depth, 1, rows}, scrambled)
	right := k.tensor(kernel.DType, task.Index{1, columns, 1, depth}, scrambled)
	k.expect(kernel, task.Task{Op: task.MatMul{}, In: []task.View{left, right}}, task.Index{1, columns, 1, rows}, func(at task.Index) (sum float64) {
		for i := range depth {
			sum += scrambled(task.Index{0, i, 0, at[task.W]}) * scrambled(task.Index{0, at[task.C], 0, i})
		}
		return sum
	})
}
