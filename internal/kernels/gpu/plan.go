package gpu

import (
	"errors"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Plan is all that a driver needs to run some steps.
type Plan struct {
	// Source is one program, with each distinct kernel in it once.
	Source string
	// Constants is never empty, and ArenaBytes never 0: drivers refuse to allocate nothing.
	Constants  []byte
	ArenaBytes int
	Steps      []Step
}

// Step is some launches, and then perhaps a copy.
type Step struct {
	Node     string
	Launches []Launch
	Copy     Copy

	// host and hostOffset say where the caller keeps the other side of an upload or a download.
	host       task.Buffer
	hostOffset int
	// images, if not 0, says that the download is a warp's indices, which must be less than that.
	images int
}

// Launch is a codegen.Launch with its places settled.
type Launch struct {
	Kernel  string
	Groups  int
	Image   *codegen.Image
	Offsets []uint64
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

// constantAlignment keeps a warp's read of constants within the fewest cache lines.
const constantAlignment = 128

type linker struct {
	Plan
	api     catalog.API
	text    strings.Builder
	kernels map[string]string // names by text
	placed  map[region]int
}

// A region identifies a constant that several kernels may read.
type region struct {
	first *byte
	bytes int
}

// Link specializes the steps' kernels. It refuses a kernel that does not fit its tasks, and
// anything that would reach outside the arena.
func Link(api catalog.API, steps []backend.Command, arenaBytes int) (*Plan, error) {
	l := linker{
		Plan: Plan{Constants: make([]byte, 1), ArenaBytes: max(arenaBytes, 1)},
		api:  api, kernels: map[string]string{}, placed: map[region]int{},
	}
	l.text.WriteString(codegen.Prelude(api))
	for _, s := range steps {
		var err error
		linked := Step{Node: s.Node}
		if s.Transfer != nil {
			err = l.transfer(&linked, s.Transfer)
		} else {
			err = l.compute(&linked, s.Kernel, s.Tasks)
		}
		if err != nil {
			return nil, fmt.Errorf("node %q: %w", s.Node, err)
		}
		l.Steps = append(l.Steps, linked)
	}
	l.Source = l.text.String()
	return new(l.Plan), nil
}

func within(offset, bytes, size int) bool { return offset >= 0 && bytes >= 0 && bytes <= size-offset }

func (l *linker) transfer(s *Step, t *backend.Transfer) error {
	s.Copy = Copy{OnDevice, t.FromOffset, t.ToOffset, t.Bytes}
	if t.From != backend.Arena {
		s.Copy.Direction, s.host, s.hostOffset = Upload, t.From, t.FromOffset
	} else if t.To != backend.Arena {
		s.Copy.Direction, s.host, s.hostOffset = Download, t.To, t.ToOffset
	}
	switch direction := s.Copy.Direction; {
	case direction == Upload && t.To != backend.Arena:
		return errors.New("neither side of its transfer is the device")
	case direction != Upload && !within(t.FromOffset, t.Bytes, l.ArenaBytes), direction != Download && !within(t.ToOffset, t.Bytes, l.ArenaBytes):
		return errors.New("its transfer reaches outside the arena")
	case t.Bytes == 0:
		s.Copy = Copy{}
	}
	return nil
}

func (l *linker) compute(s *Step, name string, tasks []task.Task) error {
	if len(tasks) == 0 {
		return nil
	}
	k, err := catalog.Parse(name)
	if err != nil {
		return err
	}
	if k.API != l.api || !k.Fits(tasks) {
		return fmt.Errorf("kernel %s cannot run it on %s: optimize the model again", name, l.api)
	}
	for _, t := range tasks {
		if t.Out.Data != nil || !t.All(0, l.holds) {
			return errors.New("a tensor lies outside the device's memory")
		}
		for _, launch := range codegen.Generate(k, t) {
			s.Launches = append(s.Launches, l.place(k.Family, launch))
		}
		if warp, warps := t.Op.(task.Warp); warps && warp.Indexed {
			if err := s.watchIndices(&t.In[2], t.In[0].Shape[task.N]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *linker) holds(v *task.View) bool {
	if v.Offset%v.DType.Size() != 0 {
		return false
	}
	if v.Data != nil {
		return within(v.Offset, v.Span(), len(v.Data))
	}
	return v.Buffer == backend.Arena && within(v.Offset, v.Span(), l.ArenaBytes)
}

func (l *linker) place(family catalog.Family, launch codegen.Launch) Launch {
	name, known := l.kernels[launch.Text]
	if !known {
		name = fmt.Sprintf("%s_%d", family, len(l.kernels))
		l.kernels[launch.Text] = name
		l.text.WriteString("\nKERNEL void " + name + launch.Text)
	}
	placed := Launch{Kernel: name, Groups: launch.Groups, Image: launch.Image}
	for _, v := range launch.Operands {
		placed.Offsets = append(placed.Offsets, uint64(l.store(v.Data)+v.Offset))
	}
	return placed
}

// store returns where data lies among the constants.
func (l *linker) store(data []byte) int {
	if len(data) == 0 {
		return 0
	}
	r := region{&data[0], len(data)}
	if l.placed[r] == 0 {
		l.placed[r] = task.RoundUp(len(l.Constants), constantAlignment)
		l.Constants = append(append(l.Constants, make([]byte, l.placed[r]-len(l.Constants))...), data...)
	}
	return l.placed[r]
}
