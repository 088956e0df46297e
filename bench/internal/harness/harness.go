// Package harness holds what the benchmarks that run in one process share: their flags, and their timing.
package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
)

// Model is a network to time on one thread.
type Model struct {
	Name    string
	model   *layoutopt.Model
	options []layoutopt.Option
}

// Main parses the flags, loads the models that follow them, and calls run.
func Main(run func(models []Model) error) {
	shapes := map[string][]int{}
	flag.Func("shape", "the shape of each open input of that name, as in `NAME=1x3x480x640`; may be repeated", func(text string) error {
		name, extents, _ := strings.Cut(text, "=")
		for extent := range strings.SplitSeq(extents, "x") {
			n, err := strconv.Atoi(extent)
			if err != nil {
				return err
			}
			shapes[name] = append(shapes[name], n)
		}
		return nil
	})
	if flag.Parse(); flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	models, err := load(flag.Args(), shapes)
	if err == nil {
		err = run(models)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func load(paths []string, shapes map[string][]int) (models []Model, err error) {
	for _, path := range paths {
		m := Model{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), options: []layoutopt.Option{layoutopt.WithThreads(1)}}
		if m.model, err = layoutopt.Load(path); err != nil {
			return nil, err
		}
		for _, input := range m.model.Inputs() {
			shape := shapes[input.Name]
			if shape != nil && slices.Contains(input.Shape, -1) {
				m.options = append(m.options, layoutopt.WithShape(input.Name, shape...))
			}
		}
		models = append(models, m)
	}
	return models, nil
}

// SingleFormats returns those that a plan on this machine may be held to.
func SingleFormats() []formats.Format {
	if runtime.GOARCH == "arm64" {
		return []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW8, formats.NCHW4}
	}
	return []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW8, formats.NCHW16}
}

// Plan is a program with seeded inputs, and room for its outputs.
type Plan struct {
	*layoutopt.Program
	In, Out []*layoutopt.Tensor
}

// Compile returns the model's plan under more options.
func (m Model) Compile(options ...layoutopt.Option) (*Plan, error) {
	program, err := layoutopt.Compile(context.Background(), m.model, slices.Concat(m.options, options)...)
	if err != nil {
		return nil, err
	}
	p := &Plan{Program: program, Out: program.NewOutputs()}
	for i, port := range program.Inputs() {
		p.In = append(p.In, seeded.Tensor(port.Type, i+1))
	}
	return p, nil
}

// Turn returns the median, in milliseconds, of the runs that fill about that long, after one to warm the caches.
func (p *Plan) Turn(length time.Duration) (float64, error) {
	var times []float64
	for start := time.Now(); len(times) < 2 || time.Since(start) < length; {
		before := time.Now()
		if err := p.RunInto(context.Background(), p.In, p.Out); err != nil {
			return 0, err
		}
		times = append(times, time.Since(before).Seconds()*1e3)
	}
	return Median(times[1:]), nil
}

// Median returns the middle one of some numbers.
func Median(numbers []float64) float64 {
	sorted := slices.Sorted(slices.Values(numbers))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
