package raw

import (
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Spell returns each element as text that reads back exactly. Formats differ in how they spell
// NaN and infinity, so float does that, for a number of so many bits.
func Spell(d formats.DType, data []byte, float func(v float64, bits int) string) []string {
	return lists.Of(len(data)/d.Size(), func(i int) string {
		switch {
		case d.IsFloat():
			return float(Get(d, data, i), max(32, 8*d.Size()))
		case d == formats.Bool:
			return strconv.FormatBool(data[i] != 0)
		case d.IsUnsigned():
			return strconv.FormatUint(uint64(Integer(d, data, i)), 10)
		}
		return strconv.FormatInt(Integer(d, data, i), 10)
	})
}
