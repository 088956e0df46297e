package layoutopt_test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"

	"github.com/layoutopt/layoutopt"
)

// BenchmarkFirstResult loads, plans, compiles and runs once. It includes making up the weights.
func BenchmarkFirstResult(b *testing.B) {
	inputs := noise(compile(b, load(b, mobileNet)), 1)
	for b.Loop() {
		_, err := runOnce(b.Context(), load(b, mobileNet), inputs, layoutopt.WithThreads(1))
		check(b, err)
	}
}

func BenchmarkRunInto(b *testing.B) {
	for _, batch := range []int{1, 8} {
		b.Run(fmt.Sprint("batch", batch), func(b *testing.B) {
			p := compile(b, load(b, mobileNet), layoutopt.WithThreads(1), layoutopt.WithShape("image", batch, 3, 224, 224))
			inputs, outputs := noise(p, 1), p.NewOutputs()
			check(b, p.RunInto(b.Context(), inputs, outputs))
			b.ReportAllocs()
			for b.Loop() {
				check(b, p.RunInto(b.Context(), inputs, outputs))
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*batch), "ms/image")
			b.ReportMetric(float64(p.ArenaBytes())/(1<<20), "arena-MiB")
		})
	}
}

// BenchmarkCollectorWait collects while a program runs, and reports how long the world took to stop.
// A collection cannot stop a thread that is in generated code.
func BenchmarkCollectorWait(b *testing.B) {
	p := compile(b, load(b, mobileNet), layoutopt.WithThreads(1))
	inputs, outputs := noise(p, 1), p.NewOutputs()
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			if err := p.RunInto(b.Context(), inputs, outputs); err != nil {
				b.Error(err)
				return
			}
		}
	})
	before := stoppingTimes()
	for b.Loop() {
		runtime.GC()
	}
	after := stoppingTimes()
	cancel()
	running.Wait()
	for i, count := range slices.Backward(after.Counts) {
		if count > before.Counts[i] {
			b.ReportMetric(after.Buckets[i+1]*1e3, "longest-wait-ms")
			break
		}
	}
}

func stoppingTimes() *metrics.Float64Histogram {
	samples := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64Histogram()
}
