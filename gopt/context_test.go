package gopt_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestBuiltInContexts(t *testing.T) {
	for target, all := range map[profiles.Target]string{
		profiles.X86:    "[NCHW NHWC NCHW8 NCHW16 NDHWC NCDHW8c NCDHW16c]",
		profiles.ARM:    "[NCHW NHWC NCHW4 NCHW8 NDHWC NCDHW4c NCDHW8c]",
		profiles.OpenCL: "[NCHW NHWC NCHW4 NDHWC]",
		profiles.CUDA:   "[NCHW NHWC NCHW4 NCHW32 NCHW64 CHWN4 NDHWC]",
	} {
		c := contextOf(t, target)
		if c.Target() != target || c.BaseFormat() != formats.NCHW || fmt.Sprint(c.TensorFormats()) != all {
			t.Errorf("%s: got %s, base %s and %v", target, c.Target(), c.BaseFormat(), c.TensorFormats())
		}
		for _, kind := range c.Kinds() {
			want := map[string]string{
				"cuda Convolution":             "[NCHW NCHW4 NDHWC]",
				"cuda ConvolutionBackwardData": "[NCHW NCHW4 NDHWC]",
				"cuda Pooling":                 "[NHWC NCHW4 NCHW32 NCHW64 CHWN4 NDHWC]",
				"cuda WarpPerspective":         "[NHWC NCHW4 NCHW64]",
			}[fmt.Sprint(target, " ", kind)]
			if got := fmt.Sprint(c.Formats(kind)); got != cmp.Or(want, all) {
				t.Errorf("%s %s: got %s, want %s", target, kind, got, cmp.Or(want, all))
			}
		}
	}
	for _, target := range []profiles.Target{"", "tpu"} {
		_, err := gopt.NewContext(target)
		wantError(t, err, "want one of x86, arm, cuda, opencl")
	}
}

func TestEveryBuiltInKindTakesPart(t *testing.T) {
	kinds := contextOf(t, profiles.X86).Kinds()
	for seed := range uint64(10) {
		for _, n := range randgraph.New(seed, randgraph.Options{Quantized: seed%2 == 0, Motifs: 12}).Nodes {
			if !slices.Contains(kinds, n.Op.Kind()) {
				t.Fatalf("the context lacks %s", n.Op.Kind())
			}
		}
	}
}

// offered lists the formats of a node's choices when every kernel exists.
func offered(t *testing.T, c *gopt.LayoutTransformContext, node string) string {
	t.Helper()
	b, x := newNet(t)
	g := b.returning(b.add("conv", pointwise, x), b.add("pool", pooling, x))
	e := explain(t, optimize(t, g, c, gopt.Options{Costs: randplan.Everything{}, KeepOperators: true}), node)
	var names []string
	for _, choice := range e.Choices {
		names = append(names, choice.Format.String())
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestAddOprConfig(t *testing.T) {
	c, err := gopt.NewCustomContext("mine", graph.CPU, formats.NCHW)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		kind       string
		add        formats.OprFormat
		conv, pool string
	}{
		{"Softmax", formats.Plain(formats.NHWC), "NCHW", "NCHW"},
		{"Pooling", formats.Plain(formats.Any), "NCHW", "NCHW NHWC"},
		{"ConvBias", formats.OprFormat{In: formats.NHWC, Out: "HWNC16"}, "NCHW NHWC>HWNC16", "HWNC16 NCHW NHWC"},
		{"ConvBias", formats.Plain(formats.NHWC), "NCHW NCHW>NHWC NHWC NHWC>HWNC16 NHWC>NCHW", "HWNC16 NCHW NHWC"},
	} {
		if err := c.AddOprConfig(step.kind, step.add); err != nil {
			t.Fatal(err)
		}
		if conv, pool := offered(t, c, "conv"), offered(t, c, "pool"); conv != step.conv || pool != step.pool {
			t.Errorf("after %s %v: got %q and %q, want %q and %q", step.kind, step.add, conv, pool, step.conv, step.pool)
		}
	}

	wantError(t, c.AddOprConfig("Pad", formats.Plain(formats.NCHW4), formats.OprFormat{In: formats.NCHW}), `Pad: unknown format ""`)
	wantError(t, c.AddOprConfig(graph.RelayoutKind), "cannot be given formats")
	wantError(t, new(gopt.LayoutTransformContext).AddOprConfig("Pad"), "no target")
	if got := fmt.Sprint(c.Kinds(), c.TensorFormats(), c.Formats("ConvBias")); got != "[Softmax Pooling ConvBias] [NCHW NHWC HWNC16] [NHWC]" {
		t.Errorf("after refused calls the context has %s", got)
	}
	_, err = gopt.NewCustomContext("", graph.CPU, formats.NCHW)
	wantError(t, err, "needs a target")
	_, err = gopt.NewCustomContext("mine", graph.CPU, formats.Any)
	wantError(t, err, `unknown format "any"`)
}

func TestReadContext(t *testing.T) {
	for text, want := range map[string]string{
		"extends: CUDA": "cuda NCHW [NCHW NHWC NCHW4 NCHW32 NCHW64 CHWN4 NDHWC] [NCHW NCHW4 NDHWC] on cuda",
		"operators: {Convolution: [hwnc16, NCHW>NCHW2]}\nextends: opencl\ntarget: mali":                     "mali NCHW [NCHW NHWC NCHW4 NDHWC HWNC16 NCHW2] [NCHW NHWC NCHW4 NDHWC HWNC16] on opencl",
		"target: X86\noperators: {Convolution: NCHW8}":                                                      "x86 NCHW [NCHW NCHW8] [NCHW8] on cpu",
		"target: npu\ndevice: npu\nbase: NHWC\nformats: &f [NCHW4]\noperators: {Pad: *f, Convolution: any}": "npu NHWC [NHWC NCHW4] [NHWC NCHW4] on npu",
	} {
		c, err := gopt.ReadContext(strings.NewReader(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		r := optimize(t, chain(newNet(t)), c, gopt.Options{Costs: randplan.Everything{}})
		got := fmt.Sprintf("%s %s %v %v on %s", c.Target(), c.BaseFormat(), c.TensorFormats(), c.Formats("Convolution"), r.Graph.Nodes[1].Plan.Device)
		if got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestReadContextAsPeopleWriteIt(t *testing.T) {
	const clean = "target: x86\noperators:\n  ConvBias: [NHWC, NCHW8]\n  Pad: [NHWC, NCHW8]\n"
	read := func(text string) *gopt.LayoutTransformContext {
		c, err := gopt.ReadContext(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return c
	}
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00", // UTF-16
		strings.ToUpper(clean),
		"version: '1'\n" + clean,
		`{"target": "x86", "operators": {"convbias": ["nhwc", "nchw8"], "pad": ["nhwc", "nchw8"]}}`,
		"fast: &f [NHWC, NCHW8]\nx-rest: &r {convbias: any, Pad: *f}\ntarget: x86\noperators: &o {<<: [*r, *r, *o], ConvBias: *f}",
	} {
		if got, want := read(text), read(clean); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func TestReadContextErrors(t *testing.T) {
	if _, err := gopt.ReadContext(nil); err == nil {
		t.Error("a nil reader gave a context")
	}
	for text, want := range map[string]string{
		"":                                      "no target",
		"- x86":                                 "line 1: want keys and values",
		"extends: x86\noperaters: {}":           `line 2: unknown key "operaters": did you mean "operators"?`,
		"\nextends: cudo":                       `line 2: unknown target "cudo": did you mean "cuda"?`,
		"target: a\ntarget: b":                  `line 2: key "target" is given twice`,
		"target: a\nTarget: b":                  `line 2: key "target" is given twice`,
		"version: 2":                            `line 1: this program reads version 1, not "2"`,
		"target: a\noperators:\n\tPad: NHWC":    "line 3: found character that cannot start any token: indent with spaces, not tabs",
		"target: a\nbase:\u00a0NHWC\ndevice: b": "line 2: could not find expected ':': it has a no-break space",
		"target: a\noperators:\n\u00a0\u00a0Pad: NHWC": "it has a no-break space",
		"t\x00:\x00":                         "UTF-16 with a byte-order mark",
		"<<: x86":                            "line 1: want keys and values",
		"target: [a]":                        "line 1: want a name",
		"target: a\nbase: any":               `line 2: unknown format "any"`,
		"target: a\nformats:\n- NHWC\n- NHW": `line 4: unknown format "NHW"`,
		"target: a\noperators: [Pad]":        "line 2: want keys and values",
		"target: a\noperators:\n  Pad:":      "line 3: want a name",
		"target: a\noperators:\n  Pad: N>C":  `line 3: unknown format "N"`,
		"target: a\nformats: &f [*f]":        "line 2: want a name",
		"target: a\nformats: [":              "line 2: did not find",
		strings.Repeat("#", 1<<17):           "over the limit",
	} {
		_, err := gopt.ReadContext(strings.NewReader(text))
		wantError(t, err, want)
	}
}

func TestAMisspeltKindGetsANotice(t *testing.T) {
	for _, kind := range []string{"ConvBais", "Conv", "Conv2D", "gemm"} {
		c, err := gopt.ReadContext(strings.NewReader("extends: x86\noperators: {" + kind + ": NCHW32, Blur: any}"))
		if err != nil {
			t.Fatal(err)
		}
		r := optimize(t, chain(newNet(t)), c, gopt.Options{Costs: blockedIsFaster})
		sameText(t, "the notices", `the context lists the operator kind "`+kind+`", which no node has: did you mean "ConvBias"?`, strings.Join(r.Notices, "\n"))
	}
}
