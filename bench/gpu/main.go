// Command gpu times depthwise convolutions and relayouts against a device-to-device copy of as many
// bytes. It prints a tab-separated table, to which cudnn.py adds cuDNN's times.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	_ "github.com/layoutopt/layoutopt/dispatch/cuda"
	_ "github.com/layoutopt/layoutopt/dispatch/opencl"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// layers are 3x3 depthwise layers of MobileNetV2.
var layers = []struct{ channels, side, stride int }{{32, 112, 1}, {96, 112, 2}, {144, 56, 1}, {192, 28, 1}, {576, 14, 1}, {960, 7, 1}}

func main() {
	target := flag.String("target", "cuda", "cuda or opencl")
	names := flag.String("formats", "NCHW,NHWC,NCHW4,NCHW32,NCHW64,CHWN4", "the formats to time")
	tune := flag.Bool("tune", false, "time every knob setting, and not only the default")
	brief := flag.Bool("brief", false, "time one small layer, to see that everything works")
	flag.Parse()
	if err := run(*target, strings.Split(*names, ","), *tune, *brief); err != nil {
		fmt.Fprintln(os.Stderr, "gpu:", err)
		os.Exit(1)
	}
}

func run(targetName string, formatNames []string, tune, brief bool) error {
	target, err := profiles.ParseTarget(targetName)
	if err != nil {
		return err
	}
	if target.Device() == graph.CPU {
		return errors.New("the target must be cuda or opencl")
	}
	device, err := backend.Open(target.Device())
	if err != nil {
		return err
	}
	analytic, err := profiles.Analytic(profiles.Machine{Target: target, GPU: device.Name()})
	if err != nil {
		return err
	}
	batches, timer := []int{1, 64}, timer{device: device, repeats: 50, rounds: 7}
	if brief {
		batches, layers, timer.repeats, timer.rounds = batches[:1], layers[len(layers)-1:], 2, 1
	}
	var trials []trial
	for _, name := range formatNames {
		f, err := formats.Parse(name)
		if err != nil {
			return err
		}
		for _, batch := range batches {
			for _, dtype := range []formats.DType{formats.Float32, formats.Float16, formats.Int8} {
				trials = append(trials, trialsOf(f, batch, dtype)...)
			}
		}
	}
	for i := range trials {
		if err := trials[i].prepare(analytic, target.Device(), tune); err != nil {
			return err
		}
	}
	fmt.Printf("# %s\nop\tdtype\tformat\tn\tc\tside\tstride\tcopy_us\tkernel\tus\tof_copy\tbest_kernel\tbest_us\tbest_of_copy\n", device.Name())
	return timer.each(trials, func(t *trial, copyTime float64, times []float64) {
		best := slices.Index(times, slices.Min(times))
		x := t.site.In[0]
		fmt.Printf("%s\t%v\t%v\t%d\t%d\t%d\t%d\t%.2f", t.site.Op.Kind(), x.DType, t.site.Format, x.Shape[formats.N], x.Shape[formats.C], x.Shape[formats.H], t.stride, copyTime)
		for _, i := range []int{0, best} {
			fmt.Printf("\t%s\t%.2f\t%.2f", t.kernels[i].Name, times[i], copyTime/times[i])
		}
		fmt.Println()
	})
}

// trialsOf returns each layer in a format, and a relayout to it and from it.
func trialsOf(f formats.Format, batch int, dtype formats.DType) (trials []trial) {
	m := gputest.Maker{Rand: rand.New(rand.NewPCG(1, 1)), DType: dtype}
	add := func(op graph.Op, format formats.OprFormat, x graph.Type, stride int) {
		trials = append(trials, trial{site: profiles.Site{Op: op, Format: format, In: []graph.Type{x.In(format.In)}}, stride: stride})
	}
	for _, l := range layers {
		conv := m.Conv(opr.Square(3, l.stride, 1), l.channels, l.channels, l.channels, false)
		conv.Post = []opr.PostOp{opr.Activation(opr.ReLU6)}
		add(opr.Depthwise{Conv: conv}, formats.Plain(f), m.Tensor(batch, l.channels, l.side, l.side), l.stride)
	}
	x := m.Tensor(batch, 128, 56, 56)
	if f != formats.NCHW {
		add(opr.Relayout{}, formats.OprFormat{In: formats.NCHW, Out: f}, x, 1)
		add(opr.Relayout{}, formats.OprFormat{In: f, Out: formats.NCHW}, x, 1)
	}
	return trials
}
