package gopt_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func sitesOf(t *testing.T, g *graph.Graph, c *gopt.LayoutTransformContext) [][]string {
	t.Helper()
	var text strings.Builder
	if err := gopt.WriteSites(t.Context(), &text, g, c, gopt.Options{}); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func planOn(g *graph.Graph, c *gopt.LayoutTransformContext, text string) (*gopt.Result, error) {
	table, err := gopt.ReadCosts(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return gopt.Optimize(g, c, gopt.Options{Table: table})
}

// saved returns rows as CSV, after edit has had a copy of each.
func saved(rows [][]string, separator rune, edit func(row []string) []string) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = separator
	for _, row := range rows {
		_ = w.Write(edit(slices.Clone(row))) // a Builder does not fail
	}
	w.Flush()
	return text.String()
}

func TestATableReadsTheSameHoweverItIsSaved(t *testing.T) {
	b, x := newNet(t)
	x = b.add("=SUM(A1)", opr.ElemwiseOf(opr.Tanh), b.add("Conv;1", pointwise, x))
	g, c := b.returning(b.add("007", softmax, b.add("*", pooling, b.add(" é,\"x\"", softmax, x)))), parseContext(t, npu)
	rows, random, costs := sitesOf(t, g, c), rand.New(rand.NewPCG(1, 1)), map[string]float64{}
	sameText(t, "the first rows", "node,op,device,format,input_shape,output_shape,dtype,kernel,stride,groups,bytes,operations,cost_us x,Relayout,cpu>npu,NCHW,1x8x4x4,1x8x4x4,float32,,,,1024,0,", strings.Join(rows[0], ",")+" "+strings.Join(rows[1], ","))
	for _, row := range rows[1:] {
		if strings.ContainsAny(row[0][:1], "=*0 ") {
			t.Errorf("a spreadsheet would not take %q for text", row[0])
		}
		if cost := float64(random.IntN(3_000_000)) / 1000; random.IntN(8) > 0 {
			row[12], costs[strings.TrimPrefix(row[0], "'")+row[1]+row[2]+row[3]] = strconv.FormatFloat(cost, 'f', -1, 64), cost
		}
	}
	want, err := gopt.Optimize(g, c, gopt.Options{Costs: costFunc(func(s profiles.Site) (profiles.Kernel, bool) {
		device := string(s.Device)
		if s.From != s.Device {
			device = string(s.From + ">" + s.Device)
		}
		cost, ok := costs[strings.Join(append([]string{s.Node}, s.Folded...), "+")+s.Op.Kind()+device+s.Format.String()]
		return profiles.Kernel{Cost: cost}, ok && !s.FusedIn && !s.FusedOut
	})})
	if err != nil {
		t.Fatal(err)
	}

	same := func(row []string) []string { return row }
	commas := func(row []string) []string {
		row[12] = strings.Replace(row[12], ".", ",", 1)
		return row
	}
	plain := saved(rows, ',', same)
	for way, text := range map[string]string{
		"plain":                      plain,
		"semicolons, decimal commas": saved(rows, ';', commas),
		"tabs":                       saved(rows, '\t', same),
		"a mark and CRLF":            "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                         strings.ReplaceAll(plain, "\n", "\r"),
		"capitals":                   strings.ToUpper(plain),
		"lower case":                 strings.ToLower(plain),
		"empty rows":                 strings.ReplaceAll(plain, "\n", "\n,,,,,,\n\n"),
		"a title":                    "sep=;\nCosts, as measured\n\n" + saved(rows, ';', commas),
		"other columns": saved(rows, ',', func(row []string) []string {
			slices.Reverse(row)
			return append(row, "remark", "")
		}),
		"no apostrophes": saved(rows, ',', func(row []string) []string {
			if row[0] != "'*" {
				row[0] = strings.TrimPrefix(row[0], "'")
			}
			return row
		}),
		"thousands": saved(rows, ';', func(row []string) []string {
			if strings.Index(row[12], ".") == 4 {
				row[12] = row[12][:1] + "." + commas(row)[12][1:]
			} else {
				commas(row)
			}
			return row
		}),
	} {
		r, err := planOn(g, c, text)
		if err != nil {
			t.Errorf("%s: %v", way, err)
			continue
		}
		sameText(t, way, listing(want.Graph), listing(r.Graph))
	}
}

func TestAnyNameSurvivesATable(t *testing.T) {
	b, x := newNet(t)
	names := []string{"a\r\nb", "a\nb", "a\rb", `"a\nb"`, `a\nb`, "\r\n", "tab\t", "\x00", "\xff", "\ufeffmark", "'a", "'", "a\u2028b"}
	for _, name := range names {
		x = b.add(name, softmax, x)
	}
	g, c := b.returning(x), parseContext(t, npu)
	costs := map[string]float64{} // each node has a cost of its own
	text := saved(sitesOf(t, g, c), ',', func(row []string) []string {
		switch row[1] {
		case "Softmax":
			if costs[row[0]] == 0 {
				costs[row[0]] = float64(len(costs) + 1)
			}
			row[len(row)-1] = fmt.Sprint(costs[row[0]])
		case graph.RelayoutKind:
			row[len(row)-1] = "0"
		}
		return row
	})
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		r, err := planOn(g, c, strings.ReplaceAll(text, "\n", lineEnd))
		if err != nil {
			t.Fatalf("with %q: %v", lineEnd, err)
		}
		for _, n := range r.Graph.Nodes {
			if n.Op.Kind() == "Softmax" && n.Plan.Cost != float64(1+slices.Index(names, n.Name)) {
				t.Errorf("with %q, node %q costs %v", lineEnd, n.Name, n.Plan.Cost)
			}
		}
	}
}

const header = "node,op,device,format,cost_us\n"

func gated(t *testing.T) *graph.Graph {
	b, x := newNet(t)
	return b.returning(b.add("gate", opr.ElemwiseOf(opr.Sigmoid), b.add("conv", pointwise, x)))
}

func TestDefaultRows(t *testing.T) {
	const defaults = header + "*,ConvBias,npu,NCHW,10\n*,Elemwise,npu,NCHW,3\n*,ConvBias,cpu,NCHW,500\n*,Relayout,cpu>npu,NCHW,1\n*,Relayout,npu > cpu,NCHW,1\n"
	for more, want := range map[string]float64{
		"":                                 12,
		"*+*,ConvBias,npu,NCHW,\n":         15,
		"conv+gate,ConvBias,npu,NCHW,11\n": 13,
		"conv+gate,ConvBias,npu,NCHW,\nconv,ConvBias,npu,NCHW,\n": 500,
		"x,Relayout,cpu>npu,NCHW,2.5\n":                           13.5,
	} {
		if r, err := planOn(gated(t), parseContext(t, npu), defaults+more); err != nil || r.Cost != want {
			t.Errorf("with %q: got %+v, %v; want %v us", more, r, err, want)
		}
	}
}

func TestCostsAreNeverGuessed(t *testing.T) {
	const ambiguous = -1
	for _, c := range []struct {
		separator, cost, other string
		want                   float64
	}{
		{",", "1.234", "5", 1.234}, {"\t", "1.234", "5", 1.234}, {";", "1,234", "5", 1.234},
		{";", "31.5", "5", 31.5}, {",", `"31,5"`, "5", 31.5}, {";", "0.125", "5", 0.125},
		{";", "1.234,5", "5", 1234.5}, {",", `"1,234.5"`, "5", 1234.5}, {";", "1 234", "5", 1234},
		{";", "1.234", "5,5", ambiguous}, {",", `"1,234"`, "5.5", ambiguous}, {"\t", "1.234", "5,5", ambiguous}, {";", "1,234", "5.5", ambiguous},
	} {
		text := strings.ReplaceAll(header+"*,ConvBias,cpu,NCHW,COST\n*,Softmax,cpu,NCHW,OTHER\n", ",", c.separator)
		b, x := newNet(t)
		r, err := planOn(b.returning(b.add("last", softmax, b.add("conv", pointwise, x))), parseContext(t, npu), strings.NewReplacer("COST", c.cost, "OTHER", c.other).Replace(text))
		if c.want == ambiguous {
			wantError(t, err, "could have decimals or thousands")
		} else if err != nil || r.Graph.Nodes[0].Plan.Cost != c.want {
			t.Errorf("%v: got %+v, %v", c, r, err)
		}
	}
}

func TestTableErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                                      "the table is empty",
		"node;op;device;format;cost\n":                                          `line 1: the header has no column "cost_us"`,
		"node,op,device,format,cost_us,OP\n":                                    `line 1: the column "op" is given twice`,
		header + "\ncomv,ConvBias,npu,NCHW,1":                                   `line 3: unknown node "comv": did you mean "conv"?`,
		header + "conv,Pooling,npu,NCHW,1":                                      `line 2: it matches no choice of "conv": unknown op "Pooling"`,
		header + "conv,ConvBias,gpu,NCHW,":                                      `line 2: it matches no choice of "conv", ConvBias: unknown device "gpu"`,
		header + "conv,ConvBias,npu,NCHW8,1":                                    `line 2: it matches no choice of "conv", ConvBias, npu: unknown format "NCHW8"`,
		header + "*,Softmax,npu,NCHW,1":                                         `line 2: it matches no choice of "*": unknown op "Softmax"`,
		header + "conv,ConvBias,npu,NXHW,1":                                     `line 2: unknown format "NXHW"`,
		header + "conv,,npu,NCHW,1":                                             "line 2: its op is empty",
		header + "conv,ConvBias,npu,NCHW,-1":                                    `line 2: the cost "-1" is not a number of microseconds`,
		header + "conv,ConvBias,npu,NCHW,NaN":                                   `line 2: the cost "NaN" is not`,
		header + "conv,ConvBias,npu,NCHW,1e11":                                  "line 2: the cost 1e+11 is over the limit",
		header + "conv,ConvBias,npu,NCHW,31,5":                                  "line 2: it has 6 cells, but the header has 5",
		header + "\"conv,ConvBias,npu,NCHW,1":                                   "line 2: extraneous or missing",
		header + "x,Relayout,cpu,NCHW>NHWC,1\nX,relayout,CPU,nchw>nhwc,2":       "line 3: line 2 says otherwise",
		header + "conv,ConvBias,npu,NCHW,\"1,234\"\nconv,ConvBias,npu,NHWC,900": `line 2: the cost "1,234" could have decimals or thousands`,
		"weight_format," + header + "NHWC,conv,ConvBias,npu,NCHW,1":             `line 2: unknown weight format "NHWC"`,
	} {
		_, err := planOn(gated(t), parseContext(t, npu), text)
		wantError(t, err, want)
		if fault, ok := errors.AsType[*gopt.CostTableError](err); text != "" && (!ok || !strings.HasPrefix(want, fmt.Sprint("line ", fault.Line))) {
			t.Errorf("%v does not carry its line", err)
		}
	}
	if _, err := gopt.ReadCosts(nil); err == nil {
		t.Error("a nil reader gave a table")
	}
}

func TestRowsOfRenamedNodesAreMatchedByTheirWork(t *testing.T) {
	b, x := newNet(t)
	g, c := b.returning(b.add("gate", opr.ElemwiseOf(opr.Tanh), b.add("conv", pointwise, x))), parseContext(t, npu)
	rows := sitesOf(t, g, c)
	for i, row := range rows[1:] {
		row[len(row)-1] = strconv.Itoa(1 + i*7%11)
	}
	calling := func(name string) string {
		return saved(rows, ',', func(row []string) []string {
			row[0] = strings.Replace(row[0], "gate", name, 1)
			return row
		})
	}
	want, err := planOn(g, c, calling("gate"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := planOn(g, c, calling("conv/tanh"))
	if err != nil || len(got.Notices) != 1 {
		t.Fatalf("got %+v, %v; want a plan with a notice", got, err)
	}
	sameText(t, "the plan", listing(want.Graph), listing(got.Graph))
	_, err = planOn(g, c, calling("gait"))
	wantError(t, err, "unknown node")
}
