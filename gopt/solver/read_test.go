package solver

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

func fixture(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		tb.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func mustRead(t *testing.T, text string) *Problem {
	t.Helper()
	p, err := ReadProblem(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustWrite(t *testing.T, p *Problem) string {
	t.Helper()
	var text strings.Builder
	if err := p.WriteJSON(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func readFixture(t *testing.T) *Problem { return mustRead(t, fixture(t)) }

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("error = %v\nwant    %s", err, want)
	}
}

func TestVersion1KeepsItsMeaning(t *testing.T) {
	p := readFixture(t)
	s := mustSolve(t, p, 0)
	// The stem, two hops shared by both consumers, the fused pair, the sum and the way back.
	const cost = 30 + (5 + 4) + (10 + 38) + 4 + 2.5
	if want := []int{0, 0, 2, 2, 1, 0}; s.Cost != cost || !slices.Equal(s.Choices, want) {
		t.Errorf("got choices %v at cost %v, want %v at %v", s.Choices, s.Cost, want, cost)
	}
	if got := mustWrite(t, p); got != fixture(t) {
		t.Errorf("WriteJSON wrote\n%s", got)
	}
}

func TestReadAcceptsVariants(t *testing.T) {
	text := fixture(t)
	for name, variant := range map[string]string{
		"byte-order mark": "\ufeff" + text,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"quoted numbers":  regexp.MustCompile(`:([\d.]+)`).ReplaceAllString(text, `:"$1"`),
		"padded numbers":  regexp.MustCompile(`:([\d.]+)`).ReplaceAllString(text, `:" ${1}e0 "`),
		"no version":      strings.Replace(text, `"version":1,`, "", 1),
		"no empty lists":  strings.NewReplacer(`"inputs":[],`, "", `"outputs":[],`, "").Replace(text),
	} {
		if !reflect.DeepEqual(mustRead(t, variant), mustRead(t, text)) {
			t.Errorf("%s: the problem differs", name)
		}
	}
}

// Each damage replaces the first occurrence of some text in the fixture.
var damages = []struct{ old, new, want string }{
	{`{`, `[`, `expected an object`},
	{`"version":1`, `"version":2`, `version 2 is not supported, only 1`},
	{`"version":1`, `"version":"one"`, `version: unexpected string "one"`},
	{`"version":1`, `"tensors":[]`, `key "tensors" appears twice`},
	{`"nodes"`, `"Nodes"`, `line 9: unknown key "Nodes": did you mean "nodes"?`},
	{`"tensors":[`, `"tensors":{`, `expected a list of tensors`},
	{"\n]}", "\n]}{}", `text after the problem`},
	{"\n]}\n", "", `line 15, column 101: unexpected end of JSON input`},
	{`"cost":6`, `"cost":NaN`, `line 3, column 64: invalid character 'N' looking for beginning of value`},
	{`"cost":6`, `"cost":"6 ms"`, `tensor "image": unexpected string "6 ms" in relayouts.cost`},
	{`"cost":6`, `"cost":"null"`, `tensor "image": unexpected string "null" in relayouts.cost`},
	{`"cost":6`, `"cost":""`, `tensor "image": unexpected string "" in relayouts.cost`},
	{`"cost":6`, `"cost":[6]`, `tensor "image": unexpected array in relayouts.cost`},
	{`"cost":6`, `"cost":1e999`, `tensor "image": unexpected number 1e999 in relayouts.cost`},
	{`"cost":6`, `"price":6`, `tensor "image": line 3: unknown key "price": want one of name, relayouts, from, to, cost`},
	{`"choices"`, `"choises"`, `node "input": line 10: unknown key "choises": did you mean "choices"?`},
	{`,"cost":6`, ``, `tensor "image": relayout 0: missing key "cost"`},
	{`"cost":6`, `"cost":-6`, `tensor "image": relayout 0: cost -6 is not between 0 and 1e+15`},
	{`"from":"NCHW",`, ``, `tensor "image": relayout 0: a label is missing or empty`},
	{`"name":"sum"`, `"name":"image"`, `tensors 0 and 4 are both named "image"`},
	{`"name":"stem",`, ``, `node 1 has no name`},
	{`"cost":32`, `"cost":null`, `node "stem": choice 1: missing key "cost"`},
	{`"inputs":["image"]`, `"inputs":["imgae"]`, `node "stem": unknown tensor "imgae"`},
	{`["NCHW8","NCHW8"]`, `["NCHW8"]`, `node "add": choice 1: 1 input labels for 2 inputs`},
	{`"outputs":["fused"]`, `"outputs":[]`, `node "depthwise": choice 2: 0 output labels for 1 outputs`},
	{`"outputs":["mixed"]`, `"outputs":["image"]`, `tensor "image" has two producers: node "input" and node "pointwise"`},
	{`"tensors":[`, `"tensors":[{"name":"stray"},`, `tensor "stray" has no producer`},
	{`"inputs":["image"]`, `"inputs":["sum"]`, `node "stem" is on a cycle, through tensor "features": "stem" -> "add" -> "stem"`},
}

func TestReadNamesPlaceAndCause(t *testing.T) {
	for _, d := range damages {
		_, err := ReadProblem(strings.NewReader(strings.Replace(fixture(t), d.old, d.new, 1)))
		checkError(t, err, d.want)
	}
	for text, want := range map[string]string{
		``:               `line 1, column 1: unexpected end of JSON input`,
		`{"tensors":[]}`: `missing key "nodes"`,
	} {
		_, err := ReadProblem(strings.NewReader(text))
		checkError(t, err, want)
	}
}

func TestInputAndOutputErrorsArePassedOn(t *testing.T) {
	broken := errors.New("broken")
	if _, err := ReadProblem(iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("ReadProblem: error = %v, want %v", err, broken)
	}
	r, w := io.Pipe()
	r.CloseWithError(broken)
	if err := readFixture(t).WriteJSON(w); !errors.Is(err, broken) {
		t.Errorf("WriteJSON: error = %v, want %v", err, broken)
	}
}

func TestNilIsAnError(t *testing.T) {
	_, err := ReadProblem(nil)
	checkError(t, err, "the reader is nil")
	checkError(t, readFixture(t).WriteJSON(nil), "the writer is nil")
	checkError(t, (*Problem)(nil).WriteJSON(io.Discard), "nil problem")
}

func TestWriteNeedsDistinctNames(t *testing.T) {
	for want, damage := range map[string]func(*Problem){
		`labels 0 and 1 are both named "NCHW"`: func(p *Problem) { p.Labels[1] = p.Labels[0] },
		`tensor 2 has no name`:                 func(p *Problem) { p.Tensors[2].Name = "" },
		`nodes 1 and 4 are both named "add"`:   func(p *Problem) { p.Nodes[1].Name = "add" },
	} {
		p := readFixture(t)
		damage(p)
		var out bytes.Buffer
		checkError(t, p.WriteJSON(&out), want)
		if out.Len() > 0 {
			t.Errorf("%s: wrote %d bytes all the same", want, out.Len())
		}
	}
}

func FuzzReadProblem(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	f.Add(fixture(f))
	for _, d := range damages {
		f.Add(strings.Replace(fixture(f), d.old, d.new, 1))
	}
	for _, population := range populations {
		var text strings.Builder
		if err := population.draw(0).WriteJSON(&text); err != nil {
			f.Fatal(err)
		}
		f.Add(text.String())
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ReadProblem(strings.NewReader(text))
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("error %q is not one line", err)
			}
			return
		}
		if again := mustRead(t, mustWrite(t, p)); !reflect.DeepEqual(p, again) {
			t.Fatalf("wrote %+v, but read back %+v", p, again)
		}
		s, err := Solve(p, Options{Budget: 10_000})
		if _, ok := errors.AsType[*InfeasibleError](err); ok {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		priced, err := Price(p, s.Choices)
		if err != nil || priced.Cost != s.Cost || s.LowerBound > s.Cost {
			t.Fatalf("Solve gives %+v, and Price %+v, %v", s, priced, err)
		}
	})
}
