package kernels

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/threadpool"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

type cpuCode struct {
	choice  catalog.Choice
	options codegen.Options
	program *codegen.Program
	threads *threadpool.Pool
}

func compileCPU(s profiles.Site, variant string, threads int) (code, error) {
	choice, err := catalog.Parse(variant)
	if err != nil {
		return nil, err
	}
	if err := host.Check(choice.ISA); err != nil {
		return nil, fmt.Errorf("variant %s: %s: %w", variant, choice.ISA, err)
	}
	core, err := host.Core(choice.ISA)
	if err != nil {
		return nil, err
	}
	c := &cpuCode{choice: choice, options: codegen.Options{Threads: threads, Caches: core.Caches()}}
	b, err := c.build(s)
	if err != nil {
		return nil, fmt.Errorf("variant %s: %w", variant, err)
	}
	if c.program, err = b.Finish(); err != nil {
		return nil, err
	}
	c.threads = threadpool.New(min(threads, runtime.GOMAXPROCS(0)), threads)
	return c, nil
}

// build lays out the program's one step.
func (c *cpuCode) build(s profiles.Site) (*codegen.Builder, error) {
	tasks, ok := lower.Tasks(s.Op, lower.Dense(s.In, firstInput), lower.Whole(s.Out[0], outputBuffer))
	var p catalog.Pipeline
	if !ok || !p.Append(tasks[0], c.choice) {
		return nil, errors.New("it does not fit the operation")
	}
	b := codegen.NewBuilder(context.Background(), c.options)
	b.Add(b.Prepare(p), codegen.AllImages)
	return b, nil
}

func (c *cpuCode) newRun(inputs int) (*run, error) {
	r := newRun(c.threads.Size(), inputs)
	for i := range r.scratch {
		r.scratch[i] = raw.Aligned(c.program.ScratchBytes())
	}
	return r, nil
}

func (c *cpuCode) run(r *run) error {
	for i, table := range r.buffers {
		c.program.Attach(table, r.scratch[i]) // setWeights may have replaced the program
	}
	if c.program.Parts(0) > 1 && c.threads.Join(c.program, r.buffers) {
		defer c.threads.Leave()
		return c.threads.Run(0, nil)
	}
	for part := range c.program.Parts(0) {
		if err := c.program.Run(0, part, r.buffers[0], nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *cpuCode) setWeights(s profiles.Site) error {
	b, err := c.build(s)
	if err != nil || b.Repack(c.program) {
		return err
	}
	program, err := b.Finish()
	if err != nil {
		return err
	}
	program, c.program = c.program, program
	return program.Close()
}

func (c *cpuCode) close() error {
	c.threads.Stop()
	return c.program.Close()
}
