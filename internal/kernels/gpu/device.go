package gpu

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
)

// Device is the backend.Device over a driver.
type Device struct {
	Driver

	mu sync.Mutex
	// checked holds the outcome of each known-answer check that has run, by what it checks.
	checked map[string]error
	// noTensorCores says that one of their checks has failed.
	noTensorCores bool
}

// NewDevice returns the device of an open driver.
func NewDevice(d Driver) *Device { return &Device{Driver: d, checked: map[string]error{}} }

// Capability implements backend.Device.
func (d *Device) Capability() catalog.Capability {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.noTensorCores {
		return catalog.NoTensorCores
	}
	return d.Target().Capability
}

// Warn implements backend.Device.
func (d *Device) Warn(log *slog.Logger) {
	d.mu.Lock()
	err := d.checked["overlap"]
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

// trustedTarget runs the known-answer checks that the commands call for, and returns the target
// less whatever has failed one.
func (d *Device) trustedTarget(commands []backend.Command) (Target, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	target, kernels := d.Target(), 0
	for _, c := range commands {
		kernels += len(c.Tasks)
	}
	target.Overlap = target.Overlap && kernels > 1 && d.once("overlap", func() error { return d.checkOverlap(target) }) == nil
	for _, c := range commands {
		k, err := catalog.Parse(c.Kernel)
		if err != nil || k.Family != catalog.MMA || !k.Fits(target.Capability, c.Tasks) {
			continue // Link reports what is wrong with it
		}
		if err := d.once(k.DType.String(), func() error { return d.checkMMA(target, k.DType) }); err != nil {
			d.noTensorCores = true
			return target, fmt.Errorf("node %q: %w: the tensor-core kernels failed a known-answer check in %v: %w", c.Node, backend.ErrLacksKernel, k.DType, err)
		}
	}
	return target, nil
}

func (d *Device) once(name string, check func() error) error {
	err, done := d.checked[name]
	if !done {
		err = check()
		d.checked[name] = err
	}
	return err
}

func (d *Device) compile(target Target, commands []backend.Command, arenaBytes int) (backend.Program, error) {
	plan, err := Link(target, commands, arenaBytes)
	if err != nil {
		return nil, err
	}
	b, err := buildKernels(d.Driver, plan)
	if err != nil {
		return nil, err
	}
	module, err := d.NewModule(plan, b.code)
	if err != nil {
		return nil, errors.Join(err, b.loaded.Release())
	}
	return &program{outline: plan.outline(), module: module, resources: append(b.loaded, module.Close), streams: map[*stream]bool{}}, nil
}
