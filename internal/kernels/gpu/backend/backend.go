// Package backend is the seam between dispatch and the GPU back ends, which register
// themselves when they are imported.
package backend

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Arena is the buffer of every view that lies on the device. The other buffers are the host's.
// A view with Data is a constant, which the back end uploads once.
const Arena task.Buffer = 0

// ErrLacksKernel is wrapped by the error for a kernel that this device cannot run, or that does not fit its tasks.
var ErrLacksKernel = errors.New("a kernel of the plan cannot be used")

// Device is an open GPU. It is shared by the whole process, and safe for concurrent use.
type Device interface {
	// Name is the driver's name for the device.
	Name() string
	// Capability is what plans may count on.
	Capability() catalog.Capability
	// Faulty lists the algorithms that have failed the known-answer check of their first use, with spaces between them.
	Faulty() string
	// Warn logs what else has failed its check, and is being done without.
	Warn(log *slog.Logger)
	// Memory returns nil if callers cannot have memory of their own on this device.
	Memory() Memory
	// Compile builds the commands' kernels, and refuses a kernel name that does not fit its tasks.
	Compile(commands []Command, arenaBytes int) (Program, error)
}

// Memory is a device's memory that callers hold. A stream takes any of it as a host buffer.
// A slice of the device's own memory is only an address and a size, and must not be read or written.
type Memory interface {
	// Allocate returns memory on the device, or else page-locked memory of the host.
	Allocate(bytes int, onDevice bool) (buffer []byte, free func() error, err error)
	// OnDevice reports whether a buffer, which is not empty, is the device's memory.
	OnDevice(buffer []byte) (bool, error)
}

// Command is one node that runs on the device, or one transfer. Two that share a kernel, by a line
// buffer or by the Sum variant, must follow each other, and be run in one span.
type Command struct {
	// Node names the command in errors.
	Node   string
	Kernel string
	Tasks  []task.Task
	// Transfer, if not nil, takes the place of a kernel.
	Transfer *Transfer
}

// Transfer copies Bytes from one buffer to another, one of which is Arena.
type Transfer struct {
	From, To             task.Buffer
	FromOffset, ToOffset int
	Bytes                int
}

// Program is compiled commands. It is safe for concurrent use.
type Program interface {
	// NewStream allocates what one run at a time needs, the arena above all.
	NewStream() (Stream, error)
	// SetConstants takes the commands that were compiled, but with other values in their weights,
	// biases, multipliers and constant views, and uploads those. It waits for the runs in progress,
	// and compiles nothing. Commands that would need other kernels are an error.
	SetConstants(commands []Command) error
	Close() error
}

// Stream runs commands. It is used by one goroutine at a time, on any thread.
type Stream interface {
	// Run executes a span of the commands, and returns when its transfers are done. host holds the
	// caller's buffers by number. If times is not nil, it receives each command's time on the device.
	Run(commands task.Span, host [][]byte, times []time.Duration) error
	// TimeKernels is Run that returns the device's time for all but the transfers.
	TimeKernels(commands task.Span, host [][]byte) (time.Duration, error)
	Close() error
}

var openers sync.Map

// Register makes a back end available. open is called until it succeeds, and not again.
func Register(d graph.Device, open func() (Device, error)) {
	var (
		mu     sync.Mutex
		device Device
	)
	openers.Store(d, func() (Device, error) {
		mu.Lock()
		defer mu.Unlock()
		if device != nil {
			return device, nil
		}
		opened, err := open()
		if err == nil {
			device = opened
		}
		return device, err
	})
}

// Open returns the device of a registered back end.
func Open(d graph.Device) (Device, error) {
	if open, ok := openers.Load(d); ok {
		return open.(func() (Device, error))()
	}
	if d != graph.CUDA && d != graph.OpenCL {
		return nil, fmt.Errorf("no back end runs plans on the device %q: only on %s, %s and %s", d, graph.CPU, graph.CUDA, graph.OpenCL)
	}
	return nil, fmt.Errorf("this program has no %s back end: import github.com/layoutopt/layoutopt/dispatch/%[1]s", d)
}

// OpenMemory returns the Memory of a registered back end's device.
func OpenMemory(d graph.Device) (Memory, error) {
	device, err := Open(d)
	if err != nil {
		return nil, err
	}
	if device.Memory() == nil {
		return nil, fmt.Errorf("%s has no memory that callers can hold", device.Name())
	}
	return device.Memory(), nil
}
