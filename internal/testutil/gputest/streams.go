package gputest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// Doubling returns steps that double the 64 floats of host buffer 1 into buffer 2, and the bytes of
// their arena. They take every kind of step, and upload something that they have just downloaded.
func Doubling(api catalog.API) ([]backend.Command, int) {
	const size = 256
	from := task.Dense(formats.Float32, task.Index{1, 64, 1, 1}, formats.NCHW)
	to := from
	to.Offset = size
	twos := from
	twos.Data = raw.Bytes(slices.Repeat([]float32{2}, 64))
	double := task.Task{Op: task.Map{}, In: []task.View{from, twos}, Out: to, Post: []task.PostOp{{Func: "mul", Operand: 1}}}
	return []backend.Command{
		{Node: "upload", Transfer: &backend.Transfer{From: 1, Bytes: size}},
		{Node: "double", Kernel: fmt.Sprintf("elemwise/f32/%s/c4", api), Tasks: []task.Task{double}},
		{Node: "download", Transfer: &backend.Transfer{FromOffset: size, To: 2, Bytes: size}},
		{Node: "upload again", Transfer: &backend.Transfer{From: 2, ToOffset: 2 * size, Bytes: size}},
		{Node: "copy", Transfer: &backend.Transfer{FromOffset: 2 * size, Bytes: size}},
		{Node: "download again", Transfer: &backend.Transfer{To: 2, Bytes: size}},
	}, 3 * size
}

// RunDoubling runs the steps of Doubling on new numbers, and checks the result.
func RunDoubling(s backend.Stream, times []time.Duration) error {
	x := rand.Float32()
	host := [][]byte{nil, raw.Bytes(slices.Repeat([]float32{x}, 64)), make([]byte, 256)}
	if err := s.Run(task.Span{To: 6}, host, times); err != nil {
		return err
	}
	if !bytes.Equal(host[2], raw.Bytes(slices.Repeat([]float32{2 * x}, 64))) {
		return fmt.Errorf("twice %v is %v", x, raw.Slice[float32](host[2]))
	}
	return nil
}

// CheckStreams tests what package backend promises of programs and streams.
func CheckStreams(t *testing.T, d backend.Device, api catalog.API) {
	program, err := d.Compile(Doubling(api))
	must(t, err)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			s, err := program.NewStream()
			for i := 0; i < 20 && err == nil; i++ {
				done := make(chan error) // another goroutine, so perhaps another thread
				go func() { done <- RunDoubling(s, nil) }()
				err = <-done
			}
			if err != nil || errors.Join(s.Close(), s.Close()) != nil {
				t.Errorf("a concurrent stream fails to run or to close: %v", err)
			}
		})
	}
	group.Wait()

	s, err := program.NewStream()
	must(t, err)
	times := make([]time.Duration, 6)
	if err := RunDoubling(s, times); err != nil || times[1] <= 0 || slices.Max(times) > time.Minute {
		t.Errorf("a timed run gives %v, %v", times, err)
	}
	if elapsed, err := s.TimeKernels(task.Span{To: 6}, [][]byte{nil, make([]byte, 256), make([]byte, 256)}); err != nil || elapsed <= 0 || elapsed > time.Minute {
		t.Errorf("the kernels take %v, %v", elapsed, err)
	}
	for why, err := range map[string]error{
		"host's buffer": s.Run(task.Span{To: 1}, [][]byte{nil, make([]byte, 255)}, nil),
		"6 commands":    s.Run(task.Span{From: 1, To: 7}, nil, nil),
		"1 times":       s.Run(task.Span{To: 2}, nil, times[:1]),
	} {
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want an error about %s", err, why)
		}
	}
	if err := program.Close(); err != nil {
		t.Error(err)
	}
	if _, err := program.NewStream(); err == nil || RunDoubling(s, nil) == nil || s.Close() != nil {
		t.Error("a closed program must refuse to run, and must have closed its streams")
	}
}

// CheckWarpIndices tests that an index beyond the batch is an error, as on the CPU.
func CheckWarpIndices(t *testing.T, d backend.Device, api catalog.API) {
	indices := graph.Type{Encoding: graph.Encoding{DType: formats.Int32}, Shape: []int{1}}
	c := NewCase(t, rand.New(rand.NewPCG(1, 1)), "warp", opr.WarpPerspective{Size: [2]int{2, 2}, Border: opr.BorderReplicate},
		formats.Plain(formats.NCHW), graph.Float32(2, 1, 2, 2), graph.Float32(1, 3, 3), indices)
	c.Kernel = fmt.Sprintf("warp/f32/%s/c1", api)
	var arena Arena
	placed := arena.Place(c)
	memory := make([]byte, arena.Bytes)
	raw.Slice[int32](memory[placed.In[2].Offset:])[0] = 1 << 28
	if _, err := runOnArena(d, []backend.Command{placed.Command}, memory); err == nil || !strings.Contains(err.Error(), "index 268435456 is outside the batch of 2") {
		t.Errorf("got %v", err)
	}
}
