package kernels

import (
	"fmt"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/kernelname"
	"github.com/layoutopt/layoutopt/profiles"
)

// Options says where a kernel runs. The zero value is one thread of this processor.
type Options struct {
	// Device is graph.CPU by default, or graph.CUDA or graph.OpenCL.
	Device graph.Device
	// ISA names the CPU's instruction set, as in avx2. The default is the best that it has.
	ISA string
	// Threads is how many CPU threads share a run. The default is 1.
	Threads int
	// Variant is the name of the kernel to compile. The default is the first of [Variants].
	Variant string
}

// Variant is one algorithm for an operation, with one setting of its knobs.
type Variant struct {
	// Name is what Options.Variant takes, as in depthwise/f32/avx2/c1w12.
	Name string
	// Family is the algorithm, as in depthwise or winograd4.
	Family string
	// Knobs holds each knob under its letter in the name. One that is only a letter is 1.
	Knobs map[string]int
	// Predicted is the cost model's time.
	Predicted time.Duration
}

// Variants lists the kernels that can run an operation and are worth timing, the default first.
// It ignores o.Variant.
func Variants(op Operation, o Options) (_ []Variant, err error) {
	defer panics.Catch(&err)
	m, err := o.machine()
	if err != nil {
		return nil, err
	}
	s, err := siteOf(op, nil, m.Target.Device())
	if err != nil {
		return nil, err
	}
	return variantsAt(s, m)
}

func variantsAt(s profiles.Site, m profiles.Machine) ([]Variant, error) {
	costs, err := profiles.Analytic(m)
	if err != nil {
		return nil, err
	}
	offered := costs.Kernels(s)
	for _, k := range offered {
		offered = append(offered, costs.Variants(s, k.Name)...)
	}
	var variants []Variant
	for _, k := range offered {
		name, isKernel := kernelname.Split(k.Name) // the reference evaluator is none
		if !isKernel || slices.ContainsFunc(variants, func(v Variant) bool { return v.Name == k.Name }) {
			continue
		}
		v := Variant{k.Name, name.Family, map[string]int{}, time.Duration(k.Cost * float64(time.Microsecond))}
		for _, knob := range name.Knobs {
			v.Knobs[string(knob.Letter)] = knob.Value
			if knob.Value == kernelname.Flag {
				v.Knobs[string(knob.Letter)] = 1
			}
		}
		variants = append(variants, v)
	}
	if len(variants) == 0 {
		return nil, fmt.Errorf("no %s kernel on %s takes %v to %v", s.Op.Kind(), s.Device, s.In, s.Out[0])
	}
	return variants, nil
}

// maxThreads bounds the parts that a kernel is split into.
const maxThreads = 1024

func (o Options) machine() (profiles.Machine, error) {
	if o.Threads < 0 || o.Threads > maxThreads {
		return profiles.Machine{}, fmt.Errorf("%d threads are outside the range 1 to %d", o.Threads, maxThreads)
	}
	m, err := host.Describe(o.Device, o.ISA, notice.Default)
	m.Threads = max(o.Threads, 1)
	return m, err
}
