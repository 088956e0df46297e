package layoutopt_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
)

const line = "testdata/line.yaml"

func newSession(tb testing.TB, m *layoutopt.Model, o ...layoutopt.Option) *layoutopt.Session {
	tb.Helper()
	s, err := layoutopt.NewSession(tb.Context(), m, o...)
	check(tb, err)
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

// A trial is inputs, and what a session that has run nothing else makes of them.
type trial struct{ inputs, want []*layoutopt.Tensor }

func newTrial(t *testing.T, m *layoutopt.Model, shape formats.Shape, o ...layoutopt.Option) trial {
	t.Helper()
	p := compile(t, m, append(o, layoutopt.WithShape(m.Inputs()[0].Name, shape...))...)
	inputs := noise(p, uint64(shape.Size()))
	want, err := p.Run(t.Context(), inputs...)
	check(t, err)
	check(t, p.Close())
	s := newSession(t, m, o...)
	got, err := s.Run(t.Context(), inputs...)
	check(t, errors.Join(err, s.Close()))
	for i, output := range got {
		if !slices.EqualFunc(output.Float64s(), want[i].Float64s(), func(x, y float64) bool { return math.Abs(x-y) <= 1e-5*(1+math.Abs(y)) }) {
			t.Errorf("at %v output %d of a session is not that of a program", shape, i)
		}
	}
	return trial{inputs, got}
}

func (c trial) run(t *testing.T, s *layoutopt.Session) {
	t.Helper()
	if got, err := s.Run(t.Context(), c.inputs...); err != nil || !sameBytes(got, c.want) {
		t.Errorf("at %v the session differs from a new one: %v", c.inputs[0].Shape, err)
	}
}

func TestServerSessionAnswersDoNotDependOnHistory(t *testing.T) {
	m, random, threads := load(t, line), rand.New(rand.NewPCG(1, 2)), layoutopt.WithThreads(2)
	trials := make([]trial, 12)
	for i := range trials {
		trials[i] = newTrial(t, m, formats.Shape{1 + random.IntN(3), 3, 1 + random.IntN(40), 1 + random.IntN(90)}, threads)
	}
	s := newSession(t, m, threads, layoutopt.WithMaxPrograms(3))
	var running sync.WaitGroup
	for g := range 64 {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(g), 3))
			for range 4 {
				trials[random.IntN(len(trials))].run(t, s)
			}
		})
	}
	running.Wait()
}

// hookedContext calls a function when a run that has its program first asks for Done.
type hookedContext struct {
	context.Context
	hook func()
}

func (c hookedContext) Done() <-chan struct{} {
	c.hook()
	return nil
}

func TestSessionKeepsAProgramThatIsRunning(t *testing.T) {
	m := load(t, line)
	first, second := newTrial(t, m, formats.Shape{1, 3, 8, 20}), newTrial(t, m, formats.Shape{1, 3, 30, 40})
	s := newSession(t, m, layoutopt.WithMaxPrograms(1))
	first.run(t, s)
	got, err := s.Run(hookedContext{t.Context(), sync.OnceFunc(func() { second.run(t, s) })}, first.inputs...)
	if err != nil || !sameBytes(got, first.want) {
		t.Errorf("the run that was overtaken went wrong: %v", err)
	}
}

func TestSessionAllocatesOnlyOutputs(t *testing.T) {
	m, shape := load(t, line), formats.Shape{2, 3, 8, 20}
	s, p := newSession(t, m), compile(t, m, layoutopt.WithShape("line", shape...))
	small, planar := newTrial(t, m, formats.Shape{1, 3, 4, 4}), newTrial(t, m, shape)
	interleaved := trial{[]*layoutopt.Tensor{planar.inputs[0].To(formats.NHWC)}, planar.want}
	got := testing.AllocsPerRun(20, func() {
		for _, c := range []trial{small, planar, interleaved} {
			c.run(t, s)
		}
	})
	var outputs []*layoutopt.Tensor
	if want := 3 * testing.AllocsPerRun(1, func() { outputs = p.NewOutputs() }); got > want || len(outputs) != 2 {
		t.Errorf("three runs allocate %v times, and their outputs %v", got, want)
	}
}

func TestSessionKeepsManySmallPrograms(t *testing.T) {
	m := load(t, line)
	var inputs [][]*layoutopt.Tensor
	for width := 16; width < 56; width++ {
		inputs = append(inputs, []*layoutopt.Tensor{layoutopt.TensorOf(make([]float32, 3*8*width), 1, 3, 8, width)})
	}
	bindsAgain := func(o ...layoutopt.Option) bool {
		s, outputs := newSession(t, m, o...), make([]*layoutopt.Tensor, 2)
		return testing.AllocsPerRun(2, func() {
			for _, in := range inputs {
				check(t, s.RunInto(t.Context(), in, outputs))
			}
		}) >= float64(len(inputs))
	}
	if bindsAgain() {
		t.Error("by default a session does not keep 40 small programs")
	}
	if !bindsAgain(layoutopt.WithMaxPrograms(16)) {
		t.Error("a session keeps more programs than it was told to")
	}
}

func TestSessionPlansOnceForAClass(t *testing.T) {
	m := load(t, line)
	s := newSession(t, m)
	for width := 64; width < 256; width += 37 {
		newTrial(t, m, formats.Shape{1, 3, 16 + width/8, width}).run(t, s)
	}
	if stats := s.Stats(); stats.Plans != 1 || stats.Runs != 6 || stats.ArenaBytes == 0 {
		t.Errorf("got %+v, want six runs of one plan", stats)
	}
}

func TestSessionRunsIntoTheCallersBuffers(t *testing.T) {
	m := load(t, line)
	s, outputs := newSession(t, m), make([]*layoutopt.Tensor, 2)
	trials := []trial{newTrial(t, m, formats.Shape{2, 3, 8, 90}), newTrial(t, m, formats.Shape{1, 3, 9, 20})}
	allocations := testing.AllocsPerRun(5, func() {
		for _, c := range trials {
			if err := s.RunInto(t.Context(), c.inputs, outputs); err != nil || !sameBytes(outputs, c.want) || !outputs[0].Shape.Equal(c.want[0].Shape) {
				t.Errorf("at %v: got other outputs, or %v", c.inputs[0].Shape, err)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("two runs allocate %v times", allocations)
	}
}

func TestSessionSharesWeightsAndFreesThem(t *testing.T) {
	m, err := layoutopt.LoadBytes([]byte(`{version: 1, inputs: [{name: x, shape: [1, 512, 1, -1]}],
nodes: [{name: y, op: ConvBias, inputs: [x], channels: 2048, kernel: 1}], outputs: [y]}`))
	check(t, err)
	if runtime.GOOS != "linux" {
		t.Skip("pages are counted on Linux alone")
	}
	const weightPages = 512 * 2048 * 4 / 4096
	s, before := newSession(t, m, layoutopt.WithThreads(1)), measureResources(t)
	grown := func() int64 {
		now := measureResources(t)
		return now[dataPages] - before[dataPages] + (now[heap]-before[heap])/512
	}
	for width := range 12 {
		_, _, err := s.Prepare(t.Context(), formats.Shape{1, 512, 1, 96 + 24*width})
		check(t, err)
	}
	if pages := grown(); pages > 5*weightPages {
		t.Errorf("12 programs take %d pages, for weights of %d", pages, weightPages)
	}
	check(t, s.Close())
	if pages := grown(); pages > weightPages/2 {
		t.Errorf("%d pages are left after Close", pages)
	}
}

func TestServerDroppedProgramsAreFreed(t *testing.T) {
	m, before := load(t, line), measureResources(t)
	for range 5 {
		p, err := layoutopt.Compile(t.Context(), m, layoutopt.WithThreads(2), layoutopt.WithShape("line", 1, 3, 32, 64))
		check(t, err)
		s, err := layoutopt.NewSession(t.Context(), m, layoutopt.WithThreads(2))
		check(t, err)
		_, err = p.Run(t.Context(), noise(p, 1)...)
		check(t, err)
		_, err = s.Run(t.Context(), noise(p, 1)[0].To(formats.NHWC))
		check(t, err)
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		now := measureResources(t)
		if now[goroutines] <= before[goroutines] && now[codePages] <= before[codePages] {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the process went from %v to %v", before, now)
		}
	}
}

func TestSessionOfASavedPlanOrAProfile(t *testing.T) {
	saved := savedBlock(t, layoutopt.WithPrefer(formats.NHWC))
	newTrial(t, saved, formats.Shape{1, 3, 32, 32}).run(t, newSession(t, saved))

	m, profile, measured := load(t, "testdata/colour.yaml"), layoutopt.WithProfile(filepath.Join(t.TempDir(), "profile.json")), 0
	tuning := newSession(t, m, profile, layoutopt.WithTuning(true), layoutopt.WithProgress(func(int, int) { measured++ }))
	_, _, err := tuning.Prepare(t.Context(), formats.Shape{2, 3, 4, 4})
	if check(t, err); measured == 0 {
		t.Error("nothing was measured")
	}
	c := newTrial(t, m, formats.Shape{2, 3, 4, 4}, profile)
	c.run(t, tuning)
	c.run(t, newSession(t, m, profile))

	newTrial(t, m, formats.Shape{2, 3, 4, 4}, layoutopt.WithReference(true)).run(t, newSession(t, m, layoutopt.WithReference(true)))
}

func TestSessionErrors(t *testing.T) {
	m, ctx := load(t, line), t.Context()
	for want, option := range map[string]layoutopt.Option{
		`unknown input "lime"`:    layoutopt.WithShape("lime", 1),
		"cannot keep -1 programs": layoutopt.WithMaxPrograms(-1),
		"unknown instruction set": layoutopt.WithISA("z80"),
	} {
		_, err := layoutopt.NewSession(ctx, m, option)
		wantError(t, err, want)
	}
	s, good := newSession(t, m), newTrial(t, m, formats.Shape{1, 3, 2, 2})
	for want, inputs := range map[string][]*layoutopt.Tensor{
		"got 0 inputs, want 1":         nil,
		`input "line" is missing`:      {nil},
		"?x3x?x?, so it cannot be 1x4": {layoutopt.TensorOf(make([]float32, 4), 1, 4, 1, 1)},
		"the buffer has 4":             {layoutopt.TensorOf(make([]float32, 1), 1, 3, 2, 2)},
		"it is uint8":                  {layoutopt.TensorOf(make([]uint8, 12), 1, 3, 2, 2)},
	} {
		_, err := s.Run(ctx, inputs...)
		wantError(t, err, want)
		if _, ok := errors.AsType[*layoutopt.InputError](err); !ok {
			t.Errorf("%v is no InputError", err)
		}
		good.run(t, s)
	}
	_, err := newSession(t, m, layoutopt.WithShape("line", 1, 3, 4, 4)).Run(ctx, good.inputs...)
	wantError(t, err, "the session is for 1x3x4x4")
	check(t, s.Close())
	if _, err := s.Run(ctx, good.inputs...); !errors.Is(err, dispatch.ErrClosed) {
		t.Errorf("a run after Close gives %v", err)
	}
}
