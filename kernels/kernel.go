package kernels

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/profiles"
)

// Kernel is a compiled operation. Any number of goroutines may run it at once: a run that finds
// the worker threads taken runs on its caller's alone, with the same result.
type Kernel struct {
	operation Operation
	site      profiles.Site // without its Op, which holds the weights
	variant   string
	// inputBytes and outputBytes are the sizes of a run's slices.
	inputBytes  []int
	outputBytes int

	// mu is read-locked by each run. code is nil once the kernel is closed.
	mu   sync.RWMutex
	code code

	idleMu sync.Mutex
	idle   []*run
}

// code is a kernel on one device.
type code interface {
	newRun(inputs int) (*run, error)
	run(r *run) error
	// setWeights takes the site that was compiled, with other weights.
	setWeights(s profiles.Site) error
	close() error
}

// ErrClosed is the error of using a kernel after Close.
var ErrClosed = errors.New("the kernel is closed")

// Compile generates the code for an operation, and packs its weights. The kernel must be closed.
// It keeps op, whose post-ops must not change afterwards.
func Compile(op Operation, w Weights, o Options) (_ *Kernel, err error) {
	defer panics.Catch(&err)
	m, err := o.machine()
	if err != nil {
		return nil, err
	}
	s, err := siteOf(op, &w, m.Target.Device())
	if err != nil {
		return nil, err
	}
	k := &Kernel{operation: op, site: s, variant: o.Variant, inputBytes: lists.Map(s.In, graph.Type.Bytes), outputBytes: s.Out[0].Bytes()}
	k.site.Op = nil
	variants, err := variantsAt(s, m)
	if err != nil {
		return nil, err
	}
	k.variant = cmp.Or(k.variant, variants[0].Name)
	if s.Device == graph.CPU {
		k.code, err = compileCPU(s, k.variant, m.Threads)
	} else {
		k.code, err = compileGPU(s, k.variant)
	}
	if err != nil && o.Variant == "" {
		// Kernels that have just failed their known-answer check are no longer offered.
		now, _ := o.machine()
		if now != m {
			return Compile(op, w, o)
		}
	}
	if err != nil {
		return nil, err
	}
	return k, nil
}

// Variant returns the name of the kernel that runs.
func (k *Kernel) Variant() string { return k.variant }

// Output describes what a run writes.
func (k *Kernel) Output() Tensor { return outputOf(k.site) }

// Run computes output from the operation's input, and any further inputs that its description
// names. Each slice must have its tensor's element type and exactly its Len, and the output must
// overlap no input. On a GPU, a run includes the copies to and from the device.
//
// It allocates nothing, except for scratch the first time that so many runs are in progress.
func (k *Kernel) Run(output Buffer, inputs ...Buffer) (err error) {
	defer panics.Catch(&err)
	if len(inputs) != len(k.inputBytes) {
		return fmt.Errorf("got %d inputs, want %d", len(inputs), len(k.inputBytes))
	}
	if err := output.holds(k.site.Out[0].DType, k.outputBytes); err != nil {
		return fmt.Errorf("output: %w", err)
	}
	for i, in := range inputs {
		if err := in.holds(k.site.In[i].DType, k.inputBytes[i]); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
		if in.overlaps(output) {
			return fmt.Errorf("the output shares memory with input %d", i)
		}
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.code == nil {
		return ErrClosed
	}
	r, err := k.take()
	if err != nil {
		return err
	}
	defer k.give(r)
	r.attach(output, inputs)
	return k.code.run(r)
}

// SetWeights replaces a convolution's weights, once the runs in progress are done. It packs them
// for the code that there is. Only quantized weights that move the sums across the range of exact
// float32 or of int32, as a bias of millions can, have the CPU's code generated again.
func (k *Kernel) SetWeights(w Weights) (err error) {
	defer panics.Catch(&err)
	s, err := siteOf(k.operation, &w, k.site.Device)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.code == nil {
		return ErrClosed
	}
	return k.code.setWeights(s)
}

// Close waits for the runs in progress, and frees the code, the weights and the threads, which the
// garbage collector does not. Closing again does nothing.
func (k *Kernel) Close() (err error) {
	defer panics.Catch(&err)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.code == nil {
		return nil
	}
	for _, r := range k.idle {
		if r.stream != nil {
			err = errors.Join(err, r.stream.Close())
		}
	}
	err = errors.Join(err, k.code.close())
	k.code, k.idle = nil, nil
	return err
}
