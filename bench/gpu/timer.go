package main

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

// A trial is one operator, and the kernels to time on it.
type trial struct {
	site    profiles.Site
	stride  int
	kernels []profiles.Kernel
	// steps has a copy that moves as many bytes as the operator does, and then each kernel.
	steps      []backend.Command
	arenaBytes int
}

func (t *trial) prepare(analytic *profiles.AnalyticModel, d graph.Device, tune bool) (err error) {
	s := &t.site
	if s.Out, err = s.Op.Infer(s.In); err != nil {
		return err
	}
	s.Out[0], s.From, s.Device = s.Out[0].In(s.Format.Out), d, d
	const alignment = 256
	in, out := lower.Dense(s.In, backend.Arena), lower.Whole(s.Out[0], backend.Arena)
	out.Offset = task.RoundUp(s.In[0].Bytes(), alignment)
	half := task.RoundUp((s.In[0].Bytes()+s.Out[0].Bytes())/2, alignment)
	t.arenaBytes = 2*half + alignment

	tasks, ok := lower.Tasks(s.Op, in, out)
	t.kernels = analytic.Kernels(*s)
	if !ok || len(t.kernels) == 0 {
		return fmt.Errorf("%s has no kernel for %v", s.Op.Kind(), s.In)
	}
	if !tune {
		t.kernels = t.kernels[:1]
	}
	t.steps = []backend.Command{{Node: "copy", Transfer: &backend.Transfer{ToOffset: half, Bytes: half}}}
	for _, k := range t.kernels {
		t.steps = append(t.steps, backend.Command{Node: k.Name, Kernel: k.Name, Tasks: tasks})
	}
	return nil
}

// A timer runs a step so many times as one replay, and takes the best of so many rounds.
type timer struct {
	device          backend.Device
	repeats, rounds int
}

// each reports the microseconds of every trial. It compiles several at once, but times one at a time.
func (tm timer) each(trials []trial, report func(t *trial, copyTime float64, times []float64)) error {
	for batch := range slices.Chunk(trials, runtime.GOMAXPROCS(0)) {
		programs, errs := make([]backend.Program, len(batch)), make([]error, len(batch))
		var compiling sync.WaitGroup
		for i, t := range batch {
			var repeated []backend.Command
			for _, step := range t.steps {
				repeated = append(repeated, slices.Repeat([]backend.Command{step}, tm.repeats)...)
			}
			compiling.Go(func() { programs[i], errs[i] = tm.device.Compile(repeated, t.arenaBytes) })
		}
		compiling.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
		for i, program := range programs {
			times, err := tm.measure(program, len(batch[i].steps))
			if err = errors.Join(err, program.Close()); err != nil {
				return err
			}
			report(&batch[i], times[0], times[1:])
		}
	}
	return nil
}

func (tm timer) measure(program backend.Program, steps int) ([]float64, error) {
	stream, err := program.NewStream()
	if err != nil {
		return nil, err
	}
	best := slices.Repeat([]float64{math.Inf(1)}, steps)
	for range 1 + tm.rounds { // the first also captures
		for i := range best {
			start := time.Now()
			if err := stream.Run(task.Span{From: i * tm.repeats, To: (i + 1) * tm.repeats}, nil, nil); err != nil {
				return nil, err
			}
			best[i] = min(best[i], time.Since(start).Seconds()*1e6/float64(tm.repeats))
		}
	}
	return best, nil
}
