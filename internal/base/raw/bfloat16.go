package raw

import "math"

// BFloat16 is the upper half of a float32.
type BFloat16 uint16

// ToBFloat16 rounds to nearest, ties to even.
func ToBFloat16(v float32) BFloat16 {
	const infinity, quiet = 0x7f800000, 1 << 22
	word := math.Float32bits(v)
	if word<<1 > infinity<<1 {
		word |= quiet
	} else {
		word += 0x7fff + word>>16&1
	}
	return BFloat16(word >> 16)
}

// Float32 returns b's value, which is exact.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }
