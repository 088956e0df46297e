package gpu

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
)

// Device is the backend.Device over a driver.
type Device struct {
	Driver
	constants constantStore

	mu sync.Mutex
	// passed holds the known-answer checks that have, and faulty why an algorithm has failed one.
	passed map[probe]bool
	faulty map[catalog.Algorithm]error
	// overlapFailure is the outcome of the check of overlapped launches, once overlapChecked is set.
	overlapChecked bool
	overlapFailure error
}

// NewDevice returns the device of an open driver.
func NewDevice(d Driver) *Device {
	return &Device{Driver: d, constants: constantStore{held: map[constantKey]*heldConstant{}}, passed: map[probe]bool{}, faulty: map[catalog.Algorithm]error{}}
}

// Capability implements backend.Device.
func (d *Device) Capability() catalog.Capability { return d.Target().Capability }

// Faulty implements backend.Device.
func (d *Device) Faulty() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(d.faulty))), "[]")
}

// Warn implements backend.Device.
func (d *Device) Warn(log *slog.Logger) {
	d.mu.Lock()
	err := d.overlapFailure
	d.mu.Unlock()
	if err != nil {
		log.Warn(fmt.Sprintf("launches will not overlap on %s, as a check of that failed: %v", d.Name(), err))
	}
}

// Memory implements backend.Device.
func (d *Device) Memory() backend.Memory {
	memory, _ := d.Driver.(backend.Memory)
	return memory
}

// Compile implements backend.Device.
func (d *Device) Compile(commands []backend.Command, arenaBytes int) (backend.Program, error) {
	target, err := d.trustedTarget(commands)
	if err != nil {
		return nil, err
	}
	return d.compile(target, commands, arenaBytes)
}

// trustedTarget runs the known-answer checks that the commands call for. It refuses a command whose
// algorithm has failed one, and returns the target without overlapped launches if those have.
func (d *Device) trustedTarget(commands []backend.Command) (Target, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	target, launches := d.Target(), 0
	var pending []probe
	algorithms := make([]catalog.Algorithm, len(commands))
	for i, c := range commands {
		launches += len(c.Tasks)
		k, err := catalog.Parse(c.Kernel)
		if err != nil || len(c.Tasks) == 0 || k.API != target.API || !k.Fits(target.Capability, c.Tasks) {
			continue // Link reports what is wrong with it
		}
		algorithms[i] = k.Algorithm(&c.Tasks[0])
		p, needed := probeOf(k, &c.Tasks[0])
		if needed && !d.passed[p] && d.faulty[p.algorithm] == nil && !slices.Contains(pending, p) {
			pending = append(pending, p)
		}
	}
	target.Overlap = target.Overlap && launches > 1
	if target.Overlap && !d.overlapChecked {
		d.overlapChecked, d.overlapFailure = true, overlapCheck(target.API).run(d, target)
	}
	target.Overlap = target.Overlap && d.overlapFailure == nil
	d.check(target, pending)
	for i, algorithm := range algorithms {
		if err := d.faulty[algorithm]; err != nil {
			return target, fmt.Errorf("node %q: %w: the %s kernels failed a known-answer check: %w", commands[i].Node, backend.ErrLacksKernel, algorithm, err)
		}
	}
	return target, nil
}

// check runs some probes as one program, which compiles side by side. If that fails, it runs them one by one.
func (d *Device) check(target Target, probes []probe) {
	if len(probes) == 0 {
		return
	}
	var k knownAnswer
	for _, p := range probes {
		k.add(p)
	}
	err := k.run(d, target)
	for _, p := range probes {
		switch {
		case err == nil:
			d.passed[p] = true
		case len(probes) > 1:
			d.check(target, []probe{p})
		default:
			d.faulty[p.algorithm] = err
		}
	}
}

func (d *Device) compile(target Target, commands []backend.Command, arenaBytes int) (backend.Program, error) {
	plan, err := Link(target, commands, arenaBytes)
	if err != nil {
		return nil, err
	}
	p := &program{device: d, target: target, arenaBytes: arenaBytes, commands: plan.Commands, streams: map[*stream]bool{}}
	if p.build, err = buildKernels(d.Driver, plan); err != nil {
		return nil, err
	}
	if p.module, p.constants, err = d.newModule(plan, p.build.code); err != nil {
		return nil, errors.Join(err, p.build.loaded.Release())
	}
	return p, nil
}
