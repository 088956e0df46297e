package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/profiles"
)

// chosenTarget returns Host, ONNX or a built-in target. A layout context or a saved plan with a target of
// its own invention says nothing of the machine, so that falls to Host.
func (r *request) chosenTarget() (profiles.Target, error) {
	switch {
	case r.Target == Host:
		return Host, nil
	case r.Target == profiles.ONNX || r.Target == "" && r.Layouts != nil && r.Layouts.Target() == profiles.ONNX:
		return profiles.ONNX, nil
	case r.Target != "":
		return profiles.ParseTarget(string(r.Target))
	case r.Layouts != nil:
		return builtInOr(r.Layouts.Target(), Host), nil
	default:
		return builtInOr(r.saved.Target, Host), nil
	}
}

func builtInOr(target, otherwise profiles.Target) profiles.Target {
	if builtIn, err := profiles.ParseTarget(string(target)); err == nil {
		return builtIn
	}
	return otherwise
}

// typicalCapability is that of a CUDA device that is planned for without a name. Its kernels run on every later one.
const typicalCapability = 86

// describedMachine returns the machine for a plan that need not run here.
// Unless the target is Host, it is the same wherever it is asked for.
func (r *request) describedMachine() (profiles.Machine, error) {
	target, err := r.chosenTarget()
	if err != nil {
		return profiles.Machine{}, err
	}
	if target == Host || r.Tune {
		return r.presentMachine()
	}
	m := profiles.Machine{Target: target, ISA: r.ISA, GPU: r.GPU, Threads: r.Threads}
	if r.Target == "" && target == r.saved.Target {
		m.ISA, m.GPU = cmp.Or(m.ISA, r.saved.ISA), cmp.Or(m.GPU, r.saved.GPU)
	}
	if target == profiles.CUDA && r.GPU == "" {
		if described, err := catalog.Describe(catalog.CUDA, m.GPU); err == nil && described.Capability == 0 {
			m.Capability = typicalCapability
		}
	}
	return m, nil
}

// presentMachine returns this machine as the chosen target, or an error if it is not one.
func (r *request) presentMachine() (profiles.Machine, error) {
	target, err := r.chosenTarget()
	if err != nil {
		return profiles.Machine{}, err
	}
	m, err := host.Describe(graph.CPU, r.ISA, r.log)
	switch {
	case err != nil:
		return m, err
	case target == Host || target == m.Target:
	case target == profiles.ONNX:
		return m, fmt.Errorf("target %s is for other engines, and has no kernels to run or to tune", target)
	case target.Device() == graph.CPU:
		return m, fmt.Errorf("this machine is %s and cannot run target %s: use target %s, or the reference evaluator", m.Target, target, Host)
	default:
		if m, err = host.Describe(target.Device(), r.ISA, r.log); err != nil {
			return m, fmt.Errorf("this machine cannot run target %s: %w", target, err)
		}
	}
	m.Threads, m.GPU = r.Threads, cmp.Or(r.GPU, m.GPU)
	if target != Host { // a named target is planned alike everywhere
		m.Core = profiles.Core{}
	}
	return m, nil
}

// withSoundKernels calls try on the machine that find returns. A GPU's kernels are checked when they are
// first compiled, and those that fail leave its description, so try is called again for as long as that changes.
func withSoundKernels[T any](r *request, find func() (profiles.Machine, error), try func(profiles.Machine) (T, error)) (result T, err error) {
	m, err := find()
	if err != nil {
		return result, err
	}
	for {
		if result, err = try(m); !errors.Is(err, dispatch.ErrLacksKernel) {
			return result, err
		}
		now, failure := find()
		if failure != nil || now == m {
			return result, err
		}
		m = now
		r.log.Warn(fmt.Sprintf("%v; planning again without them", err))
	}
}
