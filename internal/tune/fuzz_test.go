package tune

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// A profile is refused in one line, or else holds only times and survives being written.
func FuzzProfile(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	text := contents(f, fixture)
	f.Add(text)
	for _, d := range damages {
		f.Add(strings.Replace(text, d[0], d[1], 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseProfile([]byte(text))
		if err != nil {
			if !errors.Is(err, errDamaged) && !errors.Is(err, errNewer) || strings.Contains(err.Error(), "\n") {
				t.Fatalf("got error %q, want one line that calls it damaged or newer", err)
			}
			return
		}
		all := newRecords()
		for _, r := range p.Machines {
			all.merge(r)
		}
		for _, kernels := range all.Sites {
			for kernel, microseconds := range kernels {
				if !(microseconds >= 0) || math.IsInf(microseconds, 1) {
					t.Fatalf("kernel %q takes %v", kernel, microseconds)
				}
			}
		}
		written, err := json.Marshal(p)
		check(t, err)
		if again, err := parseProfile(written); err != nil || !reflect.DeepEqual(p, again) {
			t.Fatalf("wrote %s, but read back %+v, %v", written, again, err)
		}
	})
}
