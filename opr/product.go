package opr

import "github.com/layoutopt/layoutopt/internal/base/raw"

// product sets c, which must start as zeros, to a times b. All three are row-major, and each sum is
// taken in order. Constants are folded with it, so it keeps a tile of sums in registers.
func product[T float64 | int64 | uint64](c, a, b []T, rows, depth, columns int) {
	tiledRows, tiledColumns := rows&^1, columns-columns%3
	if tiledRows > 0 && tiledColumns > 0 {
		panel := raw.Make[[3]T](depth)
		for column := 0; column < tiledColumns; column += 3 {
			for k := range panel {
				panel[k] = [3]T(b[k*columns+column:])
			}
			for row := 0; row < tiledRows; row += 2 {
				upper, lower := c[row*columns+column:], c[(row+1)*columns+column:]
				*(*[3]T)(upper), *(*[3]T)(lower) = tile(a[row*depth:], a[(row+1)*depth:], panel)
			}
		}
	}
	for row := range rows {
		first := 0
		if row < tiledRows {
			first = tiledColumns
		}
		sums := c[row*columns:][first:columns]
		for k := 0; k < depth && len(sums) > 0; k++ {
			x := a[row*depth+k]
			for i, y := range b[k*columns+first:][:len(sums)] {
				sums[i] += x * y
			}
		}
	}
}

// tile returns the products of two rows with three columns. One more would spill registers on amd64.
func tile[T float64 | int64 | uint64](upper, lower []T, panel [][3]T) (above, below [3]T) {
	var a0, a1, a2, b0, b1, b2 T
	upper, lower = upper[:len(panel)], lower[:len(panel)]
	for k := range panel {
		x, y, w := upper[k], lower[k], &panel[k]
		a0 += x * w[0]
		a1 += x * w[1]
		a2 += x * w[2]
		b0 += y * w[0]
		b1 += y * w[1]
		b2 += y * w[2]
	}
	return [3]T{a0, a1, a2}, [3]T{b0, b1, b2}
}
