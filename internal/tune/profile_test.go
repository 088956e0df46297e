package tune

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/internal/base/notice"
)

const (
	fixture        = "testdata/v1.json"
	fixtureMachine = "amd64 Example Processor; avx2; 2 threads; kernels 1"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func contents(tb testing.TB, path string) string {
	tb.Helper()
	text, err := os.ReadFile(path)
	check(tb, err)
	return string(text)
}

// storeOf returns the fixture's machine in a new file. Any notice fails the test.
func storeOf(t *testing.T, text string) store {
	t.Helper()
	s := store{filepath.Join(t.TempDir(), "profile.json"), fixtureMachine, notice.Logger(func(text string) { t.Errorf("got notice %q", text) })}
	check(t, os.WriteFile(s.path, []byte(text), 0o600))
	return s
}

func (s store) mustLoad(t *testing.T) *records {
	t.Helper()
	r, err := s.load()
	check(t, err)
	return r
}

// The fixture must never change: it stands for the profiles that users already have.
func TestVersion1Loads(t *testing.T) {
	want := &records{
		Sites: map[string]map[string]float64{
			"0a1b2c3d4e5f60718293a4b5": {"depthwise/f32/avx2/c1w12": 41.5, "depthwise/f32/avx2/c1w8l": 44},
			"c6d7e8f90a1b2c3d4e5f6071": {"relayout/f32/avx2": 3.25},
		},
		Models: map[string]outcome{"8293a4b5c6d7e8f90a1b2c3d": {Tuned: true, Scale: 1.0625}},
	}
	text := contents(t, fixture)
	for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if diff := cmp.Diff(want, storeOf(t, text).mustLoad(t)); diff != "" {
			t.Error(diff)
		}
	}
}

// damages replace a part of the fixture.
var damages = [][2]string{
	{"\n}", ""},
	{`"version": 1`, `"version": 0`},
	{"41.5", "-1"},
	{"41.5", "1e300"},
	{"41.5", `"slow"`},
	{"1.0625", "0"},
	{`{"sites": {}, "models": {}}`, "null"},
}

func TestDamagedProfileIsSetAside(t *testing.T) {
	s, notices := storeOf(t, ""), []string{}
	s.log = notice.Logger(func(text string) { notices = append(notices, text) })
	texts := map[string]string{}
	for i, d := range damages {
		text, aside := strings.Replace(contents(t, fixture), d[0], d[1], 1), s.path+".damaged"
		if i > 0 {
			aside += fmt.Sprint(".", i+1)
		}
		texts[aside] = text
		check(t, os.WriteFile(s.path, []byte(text), 0o600))
		for range 2 { // the second finds the new file
			if r := s.mustLoad(t); len(r.Sites) > 0 || len(notices) != i+1 || !strings.Contains(notices[i], aside+",") {
				t.Fatalf("%q: got %v and notices %q, want no records and a notice of %s", d, r, notices, aside)
			}
		}
	}
	for aside, want := range texts {
		if got := contents(t, aside); got != want {
			t.Errorf("%s holds %q, want %q", aside, got, want)
		}
	}
}

func TestAnotherProgramsFileIsLeftAlone(t *testing.T) {
	for _, text := range []string{`{"name": "app"}`, `{"format": "other", "version": 1}`, `{"a": "layoutopt profile"`, "[]", "notes", "\x00\x01"} {
		s := storeOf(t, text)
		if _, err := s.load(); !errors.Is(err, errForeign) {
			t.Errorf("%q: got %v, want %v", text, err, errForeign)
		}
		entries, err := os.ReadDir(filepath.Dir(s.path))
		if err != nil || len(entries) != 1 || contents(t, s.path) != text {
			t.Errorf("%q: the folder holds %v (error %v)", text, entries, err)
		}
	}
}

func TestNewerProfileIsLeftAlone(t *testing.T) {
	const text = `{"machines": ["of another shape"], "format": "layoutopt profile", "version": 2}`
	s := storeOf(t, text)
	if _, err := s.load(); !errors.Is(err, errNewer) {
		t.Errorf("loading: got %v, want %v", err, errNewer)
	}
	if err := s.save(newRecords()); !errors.Is(err, errNewer) {
		t.Errorf("saving: got %v, want %v", err, errNewer)
	}
	if got := contents(t, s.path); got != text {
		t.Errorf("the file is now %q", got)
	}
}

// Each save opens the lock file anew, so goroutines exclude each other just as processes do.
func TestConcurrentSaversLoseNothing(t *testing.T) {
	file := storeOf(t, contents(t, fixture))
	own, other := file, store{file.path, "another machine", file.log}
	want := map[string]*records{own.machine: own.mustLoad(t), other.machine: newRecords()}
	var savers sync.WaitGroup
	for i := range 16 {
		s, r := []store{own, other}[i%2], newRecords()
		r.add("site", fmt.Sprint("kernel", i), float64(i))
		want[s.machine].merge(r)
		savers.Go(func() {
			_, err := s.load()
			if err = errors.Join(err, s.save(r)); err != nil {
				t.Error(err)
			}
		})
	}
	savers.Wait()
	for _, s := range []store{own, other} {
		if diff := cmp.Diff(want[s.machine], s.mustLoad(t)); diff != "" {
			t.Errorf("%s: %s", s.machine, diff)
		}
	}
}
