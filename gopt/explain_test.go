package gopt_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func explain(t *testing.T, r *gopt.Result, node string) *gopt.Explanation {
	t.Helper()
	e, err := r.Explain(t.Context(), node)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestExplainForcesEachChoice(t *testing.T) {
	r := optimize(t, chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: blockedIsFaster})
	var got strings.Builder
	for _, c := range explain(t, r, "b").Choices {
		fmt.Fprintln(&got, c.Format, c.Cost, c.Total)
	}
	sameText(t, "the choices", `
		NCHW8 2 11
		NCHW 10 24
		NHWC 20 31`, got.String())

	_, err := r.Explain(t.Context(), "c@NHWC")
	wantError(t, err, `unknown node "c@NHWC"`)
}

func TestExplainSaysWhatRuledOutEachFormat(t *testing.T) {
	b, x := newNet(t)
	flat := b.add("flat", opr.Reshape{Shape: []int{1, 128}}, b.add("pool", pooling, x))
	g := b.returning(b.add("soft", softmax, flat))
	c, err := gopt.ReadContext(strings.NewReader("{target: t, formats: NCHW4, operators: {Pooling: [NHWC, NCHW8], Reshape: NHWC, Softmax: any}}"))
	if err != nil {
		t.Fatal(err)
	}
	costs := prices{"Pooling NCHW": 1, "Pooling NHWC": 2, "Reshape NCHW": 0, "Softmax NCHW": 1, "Relayout": 1}
	r := optimize(t, g, c, gopt.Options{Costs: costs, Prefer: formats.NHWC, KeepOperators: true})
	if err := c.AddOprConfig("Pooling", formats.Plain(formats.NCHW4)); err != nil { // too late to matter
		t.Fatal(err)
	}
	for node, want := range map[string]string{
		"pool": "[{NCHW preference} {NCHW4 context} {NCHW8 no kernel}]",
		"flat": "[{NCHW4 context} {NHWC layout rule} {NCHW8 context}]",
		"soft": "[{NCHW4 no tensor of its rank} {NHWC no tensor of its rank} {NCHW8 no tensor of its rank}]",
	} {
		sameText(t, node, want, fmt.Sprint(explain(t, r, node).RuledOut))
	}
}

func TestExplainRelayout(t *testing.T) {
	costs := prices{
		"Depthwise NCHW cuda": 9, "Depthwise NHWC cuda": 1, "Pooling NCHW cuda": 1,
		"Relayout NCHW cpu>cuda": 5, "Relayout NCHW cuda>cpu": 5, "Relayout": 1,
	}
	r := optimize(t, fork(newNet(t)), contextOf(t, profiles.CUDA), gopt.Options{Costs: costs, KeepOperators: true})
	for node, want := range map[string]string{
		"x@cuda.NCHW": fmt.Sprint("x for a b c; ", math.Inf(1)),
		"x@cuda.NHWC": "x for a b; 39",
		"a@cuda.NCHW": "a for port a; 33",
	} {
		cause := explain(t, r, node).Relayout
		got := cause.Source.Name + " for"
		for _, n := range cause.Readers {
			got += " " + n.Name
		}
		for _, port := range cause.Outputs {
			got += " port " + port.Name
		}
		sameText(t, node, want, fmt.Sprint(got, "; ", cause.Without))
	}
}

func TestAlternatives(t *testing.T) {
	costs := prices{"ConvBias NCHW": 4, "ConvBias NCHW8": 3, "Depthwise NCHW": 4, "Depthwise NCHW8": 1, "Depthwise NHWC": 9, "Relayout": 2}
	r := optimize(t, chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: costs})
	got, err := r.Alternatives(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	sameText(t, "the alternatives",
		"11 [{base format NCHW 12 0} {single format NCHW 12 0} {single format NHWC 21 2} {single format NCHW8 11 2} {greedy  12 2}]",
		fmt.Sprint(r.Cost, got))
}

func TestOnlyOptimizeMakesAResult(t *testing.T) {
	made := optimize(t, chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: blockedIsFaster})
	for _, r := range []*gopt.Result{nil, {}, {Graph: made.Graph}} {
		_, explainErr := r.Explain(t.Context(), "b")
		_, alternativesErr := r.Alternatives(t.Context())
		for _, err := range []error{explainErr, alternativesErr} {
			if err == nil || !strings.Contains(err.Error(), "did not come from Optimize") {
				t.Errorf("%+v: got %v", r, err)
			}
		}
		if r.Relayouts() != 0 || r.Problem() != nil {
			t.Errorf("%+v has relayouts or a problem", r)
		}
	}
	made.Graph = nil
	if _, err := made.Explain(t.Context(), "b"); err == nil || !strings.Contains(err.Error(), "the graph is nil") {
		t.Errorf("with no graph: got %v", err)
	}
}

func TestExplanationsStopWithTheirContext(t *testing.T) {
	r := optimize(t, chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: blockedIsFaster})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, explainErr := r.Explain(ctx, "b")
	_, alternativesErr := r.Alternatives(ctx)
	if !errors.Is(explainErr, context.Canceled) || !errors.Is(alternativesErr, context.Canceled) {
		t.Errorf("got %v and %v, want both cancelled", explainErr, alternativesErr)
	}
}
