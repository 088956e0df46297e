package gpu

import (
	"errors"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A knownAnswer is some kernels on small whole numbers. Their results are exact, so they
// must equal those of the CPU's portable kernels.
type knownAnswer struct {
	commands []backend.Command
	arena    []byte
}

// scrambled returns whole numbers from 0 to 6 that repeat along no axis within a tile.
func scrambled(at task.Index) float64 {
	return float64(uint32(at[0]*7919+at[1]*601+at[2]*53+at[3]+1) * 2654435761 >> 16 % 7)
}

// tensor adds a view to the arena, with the elements that value gives.
func (k *knownAnswer) tensor(d formats.DType, f formats.Format, shape task.Index, value func(at task.Index) float64) task.View {
	const alignment = 256
	v := task.Dense(d, shape, f)
	v.Offset = len(k.arena)
	data := raw.Aligned(task.RoundUp(v.Span(), alignment))
	for _, i := range formats.Shape(shape[:]).Indices() {
		raw.Set(d, data, v.At(task.Index(i))/d.Size(), value(task.Index(i)))
	}
	k.arena = append(k.arena, data...)
	return v
}

// compute adds a kernel that computes t into a new tensor, and returns that.
func (k *knownAnswer) compute(kernel catalog.Kernel, t task.Task, d formats.DType, f formats.Format, shape task.Index) task.View {
	t.Out = k.tensor(d, f, shape, func(task.Index) float64 { return 111 })
	if kernel.Variant == catalog.Fused {
		t.Out.LineBuffer = 1
	}
	k.commands = append(k.commands, backend.Command{Node: "check", Kernel: kernel.String(), Tasks: []task.Task{t}})
	return t.Out
}

func (k *knownAnswer) run(d *Device, target Target) error {
	got, err := k.onDevice(d, target)
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n") // of a compiler's log
		return errors.New(first)
	}
	want := append(raw.Aligned(len(k.arena))[:0], k.arena...)
	for _, c := range k.commands {
		y := c.Tasks[0].Out
		t := c.Tasks[0].Change(0, func(v *task.View) { v.LineBuffer = 0 })
		kernel := codegen.Portable(t)
		if err := kernel.Bind(t)([][]byte{backend.Arena: want}, raw.Aligned(kernel.Scratch)); err != nil {
			return err
		}
		for _, i := range formats.Shape(y.Shape[:]).Indices() {
			at := y.Offset + y.At(task.Index(i))
			a, b := raw.Get(y.DType, got[at:], 0), raw.Get(y.DType, want[at:], 0)
			if a != b && y.LineBuffer == 0 {
				return fmt.Errorf("%s gave %v for %v", c.Kernel, a, b)
			}
		}
	}
	return nil
}

// onDevice returns the arena as the commands leave it.
func (k *knownAnswer) onDevice(d *Device, target Target) ([]byte, error) {
	size := len(k.arena)
	commands := append([]backend.Command{{Transfer: &backend.Transfer{From: 1, Bytes: size}}}, k.commands...)
	commands = append(commands, backend.Command{Transfer: &backend.Transfer{To: 2, Bytes: size}})
	program, err := d.compile(target, commands, size)
	if err != nil {
		return nil, err
	}
	after := raw.Aligned(size)
	stream, err := program.NewStream()
	if err == nil {
		err = stream.Run(task.Span{To: len(commands)}, [][]byte{nil, k.arena, after}, nil)
	}
	return after, errors.Join(err, program.Close())
}
