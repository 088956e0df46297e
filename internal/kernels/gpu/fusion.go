package gpu

import (
	"errors"
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A neighbour is the command before or after another. It is zero unless that has one task, which its kernel fits.
type neighbour struct {
	catalog.Kernel
	task *task.Task
}

func (l *linker) neighbour(commands []backend.Command, i int) neighbour {
	if i < 0 || i >= len(commands) || len(commands[i].Tasks) != 1 {
		return neighbour{}
	}
	k, err := catalog.Parse(commands[i].Kernel)
	if err != nil || !k.Fits(l.Capability, commands[i].Tasks) {
		return neighbour{}
	}
	return neighbour{k, &commands[i].Tasks[0]}
}

// feeds reports whether the first task's output is the second's first input.
func feeds(first, second *task.Task) bool {
	if first == nil || second == nil || len(second.In) == 0 {
		return false
	}
	out := first.Out
	out.Scale = second.In[0].Scale // which says how to read it, and not where it lies
	return reflect.DeepEqual(out, second.In[0])
}

var errUnpaired = errors.New("its kernel is half of a pair, and the other half is not next to it")

// generate returns the launches of one task of commands[i]. Of two commands that are one kernel, one has none.
func (l *linker) generate(k catalog.Kernel, t *task.Task, commands []backend.Command, i int) ([]codegen.Launch, error) {
	switch {
	case k.Variant == catalog.Fused:
		if i+1 == len(commands) || len(commands[i+1].Tasks) != 1 || !feeds(t, &commands[i+1].Tasks[0]) {
			return nil, errUnpaired
		}
		return nil, nil
	case t.In[0].LineBuffer != 0:
		before := l.neighbour(commands, i-1)
		if before.Variant != catalog.Fused || !feeds(before.task, t) {
			return nil, errUnpaired
		}
		return codegen.GenerateFused(*before.task, k, *t), nil
	case k.Variant == catalog.Sum && k.Family == catalog.Reduce:
		before := l.neighbour(commands, i-1)
		if before.Variant != catalog.Sum || before.Family != catalog.Depthwise || !feeds(before.task, t) {
			return nil, errUnpaired
		}
		return nil, nil
	case k.Variant == catalog.Sum:
		after := l.neighbour(commands, i+1)
		if after.Variant != catalog.Sum || after.Family != catalog.Reduce || !feeds(t, after.task) {
			after.task = nil
		}
		return codegen.GenerateSummed(k, *t, after.task), nil
	default:
		return codegen.Generate(k, *t), nil
	}
}
