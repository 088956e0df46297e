package raw

import (
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
)

// Spell returns each element as text that reads back exactly. Formats differ in how they spell
// NaN and infinity, so float does that, for a number of so many bits.
func Spell(d formats.DType, data []byte, float func(v float64, bits int) string) []string {
	words := make([]string, len(data)/d.Size())
	for i := range words {
		switch {
		case d.IsFloat():
			words[i] = float(Get(d, data, i), max(32, 8*d.Size()))
		case d == formats.Bool:
			words[i] = strconv.FormatBool(data[i] != 0)
		case d == formats.Int64:
			words[i] = strconv.FormatInt(Slice[int64](data)[i], 10)
		case d.Size() == 8:
			words[i] = strconv.FormatUint(Slice[uint64](data)[i], 10)
		default:
			words[i] = strconv.FormatInt(int64(Get(d, data, i)), 10)
		}
	}
	return words
}
