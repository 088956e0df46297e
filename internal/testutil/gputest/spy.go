package gputest

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
)

// Spy is a driver that counts the bytes of its constants, and can give wrong answers.
type Spy struct {
	gpu.Driver
	// Skips, if not nil, says which kernels do nothing. A name starts with its algorithm, as in depthwise_sum_.
	Skips func(kernel string) bool
	// Held is the bytes of the constants that are on the device.
	Held atomic.Int64
}

// Register has a back end run on a spy over one of its devices, and on those that open gives after the test.
func (s *Spy) Register(t testing.TB, over backend.Device, d graph.Device, open func() (backend.Device, error)) {
	s.Driver = over.(*gpu.Device).Driver
	backend.Register(d, func() (backend.Device, error) { return gpu.NewDevice(s), nil })
	t.Cleanup(func() { backend.Register(d, open) })
}

type spiedBuffer struct {
	gpu.Buffer
	spy   *Spy
	bytes int64
}

func (b spiedBuffer) Close() error {
	b.spy.Held.Add(-b.bytes)
	return b.Buffer.Close()
}

// Upload implements gpu.Driver.
func (s *Spy) Upload(c gpu.Constant) (gpu.Buffer, error) {
	buffer, err := s.Driver.Upload(c)
	s.Held.Add(int64(len(c.Data)))
	return spiedBuffer{buffer, s, int64(len(c.Data))}, err
}

// NewModule implements gpu.Driver.
func (s *Spy) NewModule(p *gpu.Plan, code map[string]gpu.Code, spied []gpu.Buffer) (gpu.Module, error) {
	for i := 0; s.Skips != nil && i < len(p.Commands); i++ {
		p.Commands[i].Launches = slices.DeleteFunc(p.Commands[i].Launches, func(l gpu.Launch) bool { return s.Skips(l.Kernel) })
	}
	constants := lists.Map(spied, func(b gpu.Buffer) gpu.Buffer { return b.(spiedBuffer).Buffer })
	return s.Driver.NewModule(p, code, constants)
}
