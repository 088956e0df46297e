package layoutopt

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/profiles"
)

// chosenTarget returns Host, ONNX or a built-in target. A layout context or a saved plan with a target of
// its own invention says nothing of the machine, so that falls to Host.
func (r *request) chosenTarget() (profiles.Target, error) {
	switch {
	case r.target == Host:
		return Host, nil
	case r.target == profiles.ONNX || r.target == "" && r.layouts != nil && r.layouts.Target() == profiles.ONNX:
		return profiles.ONNX, nil
	case r.target != "":
		return profiles.ParseTarget(string(r.target))
	case r.layouts != nil:
		return builtInOr(r.layouts.Target(), Host), nil
	default:
		return builtInOr(r.saved.target, Host), nil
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
	if target == Host || r.tune {
		return r.presentMachine()
	}
	m := profiles.Machine{Target: target, ISA: r.isa, GPU: r.gpu, Threads: r.threads}
	if target == profiles.CUDA && r.gpu == "" {
		m.Capability = typicalCapability
	}
	if r.target == "" && target == r.saved.target {
		m.ISA = cmp.Or(m.ISA, string(r.saved.isa))
	}
	return m, nil
}

// presentMachine returns this machine as the chosen target, or an error if it is not one.
func (r *request) presentMachine() (profiles.Machine, error) {
	target, err := r.chosenTarget()
	if err != nil {
		return profiles.Machine{}, err
	}
	m, notices, err := dispatch.Host(r.isa)
	if err != nil {
		return m, err
	}
	for _, notice := range notices {
		r.notify(notice)
	}
	m.Threads = r.threads
	if target != Host { // a named target is planned alike everywhere
		m.Core = profiles.Core{}
	}
	switch {
	case target == Host || target == m.Target:
		return m, nil
	case target == profiles.ONNX:
		return m, fmt.Errorf("target %s is for other engines, and has no kernels to run or to tune", target)
	case target.Device() == graph.CPU:
		return m, fmt.Errorf("this machine is %s and cannot run target %s: use target %s, or the reference evaluator", m.Target, target, Host)
	}
	present, err := dispatch.GPUName(target)
	if err != nil {
		return m, fmt.Errorf("this machine cannot run target %s: %w", target, err)
	}
	m.Target, m.GPU = target, cmp.Or(r.gpu, present)
	m.Capability, _, err = dispatch.GPUCapability(target)
	return m, err
}

// lostKernels reports whether err came from a GPU's kernels failing their known-answer check just now.
// If so, it takes them out of m.
func lostKernels(m *profiles.Machine, err error) bool {
	if !errors.Is(err, dispatch.ErrLacksKernel) || m.Target.Device() == graph.CPU {
		return false
	}
	capability, _, failure := dispatch.GPUCapability(m.Target)
	if failure != nil || capability == m.Capability {
		return false
	}
	m.Capability = capability
	return true
}

// withSoundKernels calls try, and calls it once more if it finds that the tensor-core kernels are faulty.
func withSoundKernels[T any](r *request, m profiles.Machine, try func(profiles.Machine) (T, error)) (T, error) {
	result, err := try(m)
	if !lostKernels(&m, err) {
		return result, err
	}
	r.notify(fmt.Sprintf("%v; planning again without tensor cores", err))
	return try(m)
}

// notifyOfGPU passes on what the GPU of a compiled plan is doing without.
func (r *request) notifyOfGPU(m profiles.Machine) {
	if r.reference || m.Target.Device() == graph.CPU {
		return
	}
	_, notices, _ := dispatch.GPUCapability(m.Target) // which has been opened
	for _, notice := range notices {
		r.notify(notice)
	}
}
