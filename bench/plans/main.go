// Command plans times the solver's default and tuned plans against plans held to a single format:
// in one process, in turns, on one thread. It prints a Markdown table.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/bench/internal/harness"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// A short turn keeps the sides of a ratio close in time.
const turn = 15 * time.Millisecond

var (
	rounds = flag.Int("rounds", 25, "the turns that each plan takes")
	tuned  = flag.Bool("tuned", true, "time a tuned plan too")
)

func main() { harness.Main(run) }

func run(models []harness.Model) error {
	head, solved := []string{"Model"}, []string{"default"}
	if *tuned {
		solved = append(solved, "tuned")
	}
	for _, f := range harness.SingleFormats() {
		head = append(head, string(f)+", ms")
	}
	for _, name := range solved {
		head = append(head, name+", ms", "Gain", "Prediction error")
	}
	fmt.Printf("%s, 1 thread, median of %d rounds.\n\n", cpuid.CPU.BrandName, *rounds)
	fmt.Printf("| %s |\n| ---%s |\n", strings.Join(head, " | "), strings.Repeat(" | ---:", len(head)-1))
	gains := make([][]float64, len(solved))
	for _, m := range models {
		sides, err := measure(m)
		if err != nil {
			return err
		}
		singles := sides[:len(sides)-len(solved)]
		best := slices.MinFunc(singles, func(a, b side) int { return cmp.Compare(a.median(), b.median()) })
		fmt.Printf("| %s", m.Name)
		for _, s := range singles {
			fmt.Printf(" | %.2f", s.median())
		}
		for i, s := range sides[len(singles):] {
			gains[i] = append(gains[i], s.gainOver(best))
			fmt.Printf(" | %.2f | %.2fx | %+.0f%%", s.median(), s.gainOver(best), 100*(s.predicted/s.median()-1))
		}
		fmt.Println(" |")
	}
	fmt.Println()
	for i, name := range solved {
		fmt.Printf("Gain of the %s plan over the best single format: geometric mean %.3fx, worst %.2fx.\n",
			name, stat.GeometricMean(gains[i], nil), slices.Min(gains[i]))
	}
	return nil
}

// A side is one plan's time in each round, and what it predicts, in milliseconds.
type side struct {
	times     []float64
	predicted float64
}

func (s side) median() float64 { return harness.Median(s.times) }

func (s side) gainOver(other side) float64 {
	ratios := lists.Of(len(s.times), func(round int) float64 { return other.times[round] / s.times[round] })
	return harness.Median(ratios)
}

// measure returns the single formats' sides, and then the solver's.
func measure(m harness.Model) ([]side, error) {
	folder, err := os.MkdirTemp("", "plans")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	options := lists.Map(harness.SingleFormats(), func(f formats.Format) []layoutopt.Option { return []layoutopt.Option{layoutopt.WithPrefer(f)} })
	options = append(options, nil)
	if *tuned {
		options = append(options, []layoutopt.Option{layoutopt.WithTuning(true), layoutopt.WithProfile(filepath.Join(folder, "profile"))})
	}
	plans, sides := make([]*harness.Plan, len(options)), make([]side, len(options))
	for i := range plans {
		if plans[i], err = m.Compile(options[i]...); err != nil {
			return nil, err
		}
		defer plans[i].Close()
		for _, n := range plans[i].Graph().Nodes {
			sides[i].predicted += n.Plan.Cost / 1e3
		}
	}
	for round := range max(*rounds, 1) {
		for place := range plans {
			i := (round + place) % len(plans)
			ms, err := plans[i].Turn(turn)
			if err != nil {
				return nil, err
			}
			sides[i].times = append(sides[i].times, ms)
		}
	}
	return sides, nil
}
