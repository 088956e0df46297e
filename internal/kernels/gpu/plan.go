package gpu

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Plan is all that a driver needs to run some commands.
type Plan struct {
	Target
	// Prelude goes ahead of any of the Kernels, each of which is listed once.
	Prelude   string
	Kernels   []Kernel
	Constants []Constant
	// ArenaBytes is never 0: drivers refuse to allocate nothing.
	ArenaBytes int
	Commands   []Command
}

// Kernel is a function's source. Its name comes from its text, so it is the same in every plan.
type Kernel struct {
	Name, Text string
	// SharedBytes is the dynamic shared memory that it is launched with.
	SharedBytes int
}

// Source returns a program of some of the plan's kernels.
func (p *Plan) Source(kernels []Kernel) string {
	var source strings.Builder
	source.WriteString(p.Prelude)
	for _, k := range kernels {
		source.WriteString(k.Text)
	}
	return source.String()
}

// Command is some launches, and then perhaps a copy.
type Command struct {
	Node     string
	Launches []Launch
	Copy     Copy

	// host and hostOffset say where the caller keeps the other side of an upload or a download.
	host       task.Buffer
	hostOffset int
	// images, if not 0, says that the download is a warp's indices, which must be less than that.
	images int
}

// Launch is a codegen.Launch with its arguments, after the two for the arena.
type Launch struct {
	Kernel string
	codegen.Grid
	Arguments []Argument
}

// Argument is the buffer of the plan's constant of that number, or else that number of bytes.
type Argument struct {
	IsConstant bool
	Number     uint64
}

// Direction says between what a Copy goes.
type Direction int

// The directions.
const (
	NoCopy Direction = iota
	Upload
	Download
	OnDevice
)

// Copy moves bytes. From and To are offsets in the arena, on whichever side that is.
type Copy struct {
	Direction       Direction
	From, To, Bytes int
}

// Transfers reports whether one side of the copy is the caller's.
func (c Copy) Transfers() bool { return c.Direction == Upload || c.Direction == Download }

type linker struct {
	Plan
	listed map[string]bool // the names of the Kernels
	placed map[region]Argument
}

// A region identifies a constant that several kernels may read.
type region struct {
	first *byte
	bytes int
}

// Link generates the commands' kernels. It refuses a kernel that does not fit its tasks, and
// anything that would reach outside the arena.
func Link(target Target, commands []backend.Command, arenaBytes int) (*Plan, error) {
	l := linker{
		Plan:   Plan{Target: target, Prelude: codegen.Prelude(target.API, target.Overlap), ArenaBytes: max(arenaBytes, 1)},
		listed: map[string]bool{}, placed: map[region]Argument{},
	}
	for i, s := range commands {
		var err error
		linked := Command{Node: s.Node}
		if s.Transfer != nil {
			err = l.transfer(&linked, s.Transfer)
		} else {
			err = l.compute(&linked, commands, i)
		}
		if err != nil {
			return nil, fmt.Errorf("node %q: %w", s.Node, err)
		}
		l.Commands = append(l.Commands, linked)
	}
	return new(l.Plan), nil
}

func within(offset, bytes, size int) bool { return offset >= 0 && bytes >= 0 && bytes <= size-offset }

func (l *linker) transfer(s *Command, t *backend.Transfer) error {
	s.Copy = Copy{OnDevice, t.FromOffset, t.ToOffset, t.Bytes}
	if t.From != backend.Arena {
		s.Copy.Direction, s.host, s.hostOffset = Upload, t.From, t.FromOffset
	} else if t.To != backend.Arena {
		s.Copy.Direction, s.host, s.hostOffset = Download, t.To, t.ToOffset
	}
	direction := s.Copy.Direction
	switch {
	case direction == Upload && t.To != backend.Arena:
		return errors.New("neither side of its transfer is the device")
	case direction != Upload && !within(t.FromOffset, t.Bytes, l.ArenaBytes), direction != Download && !within(t.ToOffset, t.Bytes, l.ArenaBytes):
		return errors.New("its transfer reaches outside the arena")
	case t.Bytes == 0:
		s.Copy = Copy{}
	}
	return nil
}

func (l *linker) compute(s *Command, commands []backend.Command, i int) error {
	name, tasks := commands[i].Kernel, commands[i].Tasks
	if len(tasks) == 0 {
		return nil
	}
	k, err := catalog.Parse(name)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrLacksKernel, err)
	}
	if k.API != l.API || !k.Fits(catalog.Newest, tasks) {
		return fmt.Errorf("%w: %s cannot run it on %s", backend.ErrLacksKernel, name, l.API)
	}
	if k.Family == catalog.MMA && l.Capability < catalog.Turing {
		return fmt.Errorf("%w: %s needs tensor cores", backend.ErrLacksKernel, name)
	}
	if !k.Fits(l.Capability, tasks) {
		return fmt.Errorf("%w: %s needs more than compute capability %v", backend.ErrLacksKernel, name, l.Capability)
	}
	for _, t := range tasks {
		if t.Out.Data != nil || !t.All(0, l.holds) {
			return errors.New("a tensor lies outside the device's memory")
		}
		launches, err := l.generate(k, &t, commands, i)
		if err != nil {
			return err
		}
		for _, launch := range launches {
			s.Launches = append(s.Launches, l.place(k.Algorithm(&t), launch))
		}
		if warp, ok := t.Op.(task.Warp); ok && warp.Indexed {
			if err := s.watchIndices(&t.In[2], t.In[0].Shape[task.N]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *linker) holds(v *task.View) bool {
	if v.LineBuffer != 0 { // which lies nowhere
		return true
	}
	if v.Offset%v.DType.Size() != 0 {
		return false
	}
	if v.Data != nil {
		return within(v.Offset, v.Span(), len(v.Data))
	}
	return v.Buffer == backend.Arena && within(v.Offset, v.Span(), l.ArenaBytes)
}

func (l *linker) place(algorithm catalog.Algorithm, launch codegen.Launch) Launch {
	name := fmt.Sprintf("%s_%.12x", strings.ReplaceAll(string(algorithm), "-", "_"), sha256.Sum256([]byte(launch.Text)))
	if !l.listed[name] {
		l.listed[name] = true
		l.Kernels = append(l.Kernels, Kernel{name, launch.Source(name), launch.SharedBytes})
	}
	placed := Launch{Kernel: name, Grid: launch.Grid}
	if launch.Image != nil {
		image := Image{launch.Image.DType, launch.Image.Width, launch.Image.Height}
		placed.Arguments = append(placed.Arguments, l.constant(Constant{launch.Image.Data, image}))
	}
	for _, v := range launch.Operands {
		if v.Data != nil {
			placed.Arguments = append(placed.Arguments, l.constant(Constant{Data: v.Data}))
		}
		placed.Arguments = append(placed.Arguments, Argument{Number: uint64(v.Offset)})
	}
	return placed
}

// constant returns the argument for c, which it lists once.
func (l *linker) constant(c Constant) Argument {
	if len(c.Data) == 0 {
		c.Data = make([]byte, 1)
	}
	r := region{&c.Data[0], len(c.Data)}
	if !l.placed[r].IsConstant {
		l.placed[r], l.Constants = Argument{true, uint64(len(l.Constants))}, append(l.Constants, c)
	}
	return l.placed[r]
}
