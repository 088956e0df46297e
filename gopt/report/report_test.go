package report

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// picky is a GPU that pools best in NCHW4, fuses there, and has no Softmax.
type picky struct{}

func (picky) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	kind, fused := s.Op.Kind(), s.FusedIn || s.FusedOut
	switch {
	case s.From != s.Device:
		return profiles.Kernel{Name: "transfer", Cost: 8}, !s.Format.IsHybrid()
	case s.Device == graph.CPU:
		return profiles.Kernel{Name: profiles.Reference, Cost: 1500}, !fused
	case kind == graph.RelayoutKind:
		return profiles.Kernel{Name: "relayout", Cost: 0.25}, true
	case fused:
		return profiles.Kernel{Name: "strips", Cost: 12}, kind == "Pooling" && s.Format.In == formats.NCHW4
	default:
		return profiles.Kernel{Name: "whole", Cost: 20}, kind != "Softmax" && slices.Contains([]formats.Format{formats.NCHW, formats.NCHW4}, s.Format.In)
	}
}

func optimize(t *testing.T, g *graph.Graph, target profiles.Target, costs profiles.CostModel) *gopt.Result {
	t.Helper()
	c, err := gopt.NewContext(target)
	if err != nil {
		t.Fatal(err)
	}
	r, err := gopt.Optimize(g, c, gopt.Options{Costs: costs, KeepOperators: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// sample plans a small network, with a prefix on every name.
func sample(t *testing.T, prefix string) *gopt.Result {
	t.Helper()
	g := &graph.Graph{Name: prefix + "sample"}
	x := g.AddInput(prefix+"x", graph.Type{Encoding: graph.Encoding{DType: formats.Int8, Scale: 1}, Shape: formats.Shape{1, 8, 16, 16}})
	pool := opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(2, 2, 0)}
	for i, op := range []graph.Op{pool, pool, opr.TypeCvt{}, opr.Softmax{Axis: 1}} {
		n, err := g.Add(fmt.Sprint(prefix, strings.ToLower(op.Kind()), i), op, x)
		if err != nil {
			t.Fatal(err)
		}
		x = n.Outputs[0]
	}
	g.AddOutput(x)
	return optimize(t, g, profiles.CUDA, picky{})
}

func printed(t *testing.T, write func(io.Writer, *gopt.Result) error, r *gopt.Result) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text, r); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func explainAll(w io.Writer, r *gopt.Result) error {
	for _, n := range r.Graph.Nodes {
		if err := Explain(context.Background(), w, r, n.Name); err != nil {
			return err
		}
		if _, err := io.WriteString(w, "---\n"); err != nil {
			return err
		}
	}
	return nil
}

var writers = map[string]func(io.Writer, *gopt.Result) error{
	"plan.txt": Text, "plan.json": JSON, "plan.dot": DOT, "explain.txt": explainAll, "plan.html": html,
}

func TestGolden(t *testing.T) {
	r := sample(t, "")
	for _, name := range []string{"plan.txt", "plan.json", "plan.dot", "explain.txt"} {
		got, path := printed(t, writers[name], r), filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("%s differs (-want +got):\n%s", name, diff)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestWriteErrorsAreReturned(t *testing.T) {
	r := sample(t, "")
	for name, write := range writers {
		if err := write(fullDisk{}, r); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBadResultsAreErrors(t *testing.T) {
	edited := func(edit func(*gopt.Result)) *gopt.Result {
		r := sample(t, "")
		edit(r)
		return r
	}
	unplanned := randgraph.New(1, randgraph.Options{Motifs: 1})
	explain := func(w io.Writer, r *gopt.Result) error { return Explain(context.Background(), w, r, "pooling0") }
	for _, c := range []struct {
		w    io.Writer
		r    *gopt.Result
		want string
	}{
		{nil, sample(t, ""), "the writer is nil"},
		{io.Discard, nil, "did not come from Optimize"},
		{io.Discard, &gopt.Result{}, "did not come from Optimize"},
		{io.Discard, &gopt.Result{Graph: sample(t, "").Graph}, "did not come from Optimize"},
		{io.Discard, edited(func(r *gopt.Result) { r.Graph = nil }), "the graph is nil"},
		{io.Discard, edited(func(r *gopt.Result) { r.Graph.Nodes = r.Graph.Nodes[1:] }), "read before it is made"},
		{io.Discard, edited(func(r *gopt.Result) { r.Graph = unplanned }), "has no plan"},
	} {
		for i, write := range []func(io.Writer, *gopt.Result) error{Text, JSON, DOT, html, explain} {
			if err := write(c.w, c.r); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("report %d: got %v, want %q", i, err, c.want)
			}
		}
	}
}

// outline returns the page's elements and attribute names, and its text.
func outline(t *testing.T, page string) (structure []string, _ string) {
	t.Helper()
	var text strings.Builder
	decoder := xml.NewDecoder(strings.NewReader(page))
	decoder.Strict, decoder.AutoClose = false, xml.HTMLAutoClose
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return structure, text.String()
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			structure = append(structure, token.Name.Local)
			for _, a := range token.Attr {
				structure = append(structure, a.Name.Local+"=")
			}
		case xml.CharData:
			text.Write(token)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const markup = `</title><b x="'&lt;\N`
	r := sample(t, markup+"\n\x1b")

	page := printed(t, html, r)
	got, text := outline(t, page)
	want, _ := outline(t, printed(t, html, sample(t, "")))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("names changed the page's structure:\n%s", diff)
	}
	if !strings.Contains(text, markup+"??pooling0") || strings.Contains(page, "ZgotmplZ") {
		t.Errorf("the page lost a name or a style:\n%s", page)
	}
	if slices.Contains(got, "script") || slices.Contains(got, "src=") || strings.Contains(page, "//") {
		t.Error("the page is not self-contained")
	}

	if dot, label := printed(t, DOT, r), `label="</title><b x=\"'&amp;lt;\\N??pooling0\n`; !strings.Contains(dot, label) {
		t.Errorf("no %s in:\n%s", label, dot)
	}
	for name, write := range writers {
		if strings.Contains(printed(t, write, r), "\x1b") {
			t.Errorf("%s passes on a control character", name)
		}
	}
}

func TestUnprovenPlanWithNoBasePlan(t *testing.T) {
	r := sample(t, "")
	r.Optimal, r.LowerBound, r.BaseCost, r.Prefer = false, 0.985*r.Cost, math.Inf(1), formats.NCHW4
	if text, want := printed(t, Text, r), "Predicted 1.56 ms, within 1.5% of optimal among plans that prefer NCHW4.\n"; !strings.Contains(text, want) {
		t.Errorf("no %q in:\n%s", want, text)
	}
	var record planRecord
	if err := json.Unmarshal([]byte(printed(t, JSON, r)), &record); err != nil || record.BaseCost != nil {
		t.Errorf("got base cost %v, %v; want null", record.BaseCost, err)
	}
}

func TestBigPlans(t *testing.T) {
	for seed := range uint64(6) {
		g := randgraph.New(seed, randgraph.Options{Motifs: 30, Quantized: seed%2 == 0})
		r := optimize(t, g, profiles.Targets()[seed%4], randplan.Costs(randplan.Everything{}, seed))

		lines := strings.Split(printed(t, Text, r), "\n")
		if len(lines) > 40 || slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > 120 }) {
			t.Errorf("the plan does not fit a screen:\n%s", strings.Join(lines, "\n"))
		}
		checkLayers(t, r.Graph)
		structure, _ := outline(t, printed(t, html, r))
		if ids := len(slices.DeleteFunc(structure, func(s string) bool { return s != "id=" })); ids != len(r.Graph.Nodes) {
			t.Errorf("the page lists %d nodes, want %d", ids, len(r.Graph.Nodes))
		}
	}
}

// checkLayers checks that every node is drawn clear of the others, with an edge from each input.
func checkLayers(t *testing.T, g *graph.Graph) {
	t.Helper()
	drawn := 0
	for _, layer := range layered(g) {
		for i, c := range layer {
			if i > 0 && layer[i-1].y+layer[i-1].reach() >= c.y-c.reach() {
				t.Errorf("two cells of layer %d overlap", c.layer)
			}
			if c.node == nil {
				continue
			}
			drawn++
			for j, v := range c.node.Inputs {
				source, hops := c.links[j].from, 1
				for ; source.isLane(); hops++ {
					source = source.links[0].from
				}
				if source.node != v.Producer || source.layer+hops != c.layer {
					t.Errorf("the edge from %q to %q is astray", v.Name, c.node.Name)
				}
			}
		}
	}
	if drawn != len(g.Nodes) {
		t.Errorf("%d nodes are drawn, want %d", drawn, len(g.Nodes))
	}
}

func TestAGraphTooLargeToDraw(t *testing.T) {
	g := &graph.Graph{}
	parts := []*graph.Value{g.AddInput("x", graph.Float32(4))}
	add := func(op graph.Op, inputs ...*graph.Value) {
		n, err := g.Add(fmt.Sprint(len(parts)), op, inputs...)
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, n.Outputs[0])
	}
	for range 250 {
		add(opr.Softmax{}, parts[len(parts)-1])
	}
	add(opr.Concat{}, parts...)
	g.AddOutput(parts[len(parts)-1])
	if page := printed(t, html, optimize(t, g, profiles.X86, randplan.Everything{})); !strings.Contains(page, "too large to draw") {
		t.Error("the page does not say that it has no drawing")
	}
}

func TestAGapHasNoExponent(t *testing.T) {
	for bound, want := range map[float64]string{0: "100", 2e6: "80", 9_999_997: "0.00003"} {
		if got := proof(&gopt.Result{Cost: 1e7, LowerBound: bound}); got != "within "+want+"% of optimal" {
			t.Errorf("a bound of %v: got %q, want %s%%", bound, got, want)
		}
	}
}

func TestDuration(t *testing.T) {
	for microseconds, want := range map[float64]string{
		0: "0", 0.001: "1 ns", 0.9996: "1.00 us", 9.996: "10.0 us", 123.4: "123 us", 999.6: "1.00 ms", 45678: "45.7 ms", 2.5e9: "2500 s",
	} {
		if got := duration(microseconds); got != want {
			t.Errorf("duration(%v) = %q, want %q", microseconds, got, want)
		}
	}
}

func html(w io.Writer, r *gopt.Result) error { return HTML(context.Background(), w, r) }
