package formats

import (
	"math"
	"math/rand/v2"
	"testing"
)

var someFormats = []Format{
	NCHW, NHWC, NCHW4, NCHW8, NCHW16, NCHW32, NCHW64, CHWN4, "HWNC3", "NHCW2",
	"NCHW2h2w4c", "NCHW4c2w", "NCHW2c2c", "NCHW2w", "NHWC_pad8c", "NCHW_pad2h", "OIHW2i4o2i",
}

func TestOffsets(t *testing.T) {
	shape := Shape{2, 10, 3, 5}
	for _, c := range []struct {
		format       Format
		offset, span int
	}{
		{NCHW, ((1*10+9)*3+2)*5 + 3, 300},
		{NHWC, ((1*3+2)*5+3)*10 + 9, 300},
		{NCHW8, (((1*2+1)*3+2)*5+3)*8 + 1, 480},
		{CHWN4, (((2*3+2)*5+3)*2+1)*4 + 1, 360},
	} {
		l := c.format.Layout(shape)
		if offset, span := l.Offset(1, 9, 2, 3), l.Span(); offset != c.offset || span != c.span {
			t.Errorf("%s: offset %d in %d, want %d in %d", c.format, offset, span, c.offset, c.span)
		}
	}
}

func TestOtherRanksAreRowMajor(t *testing.T) {
	for _, shape := range []Shape{{}, {7}, {2, 9, 3}, {2, 3, 4, 5, 6}} {
		l := NCHW8.Layout(shape)
		for position, index := range shape.Indices() {
			if got := l.Offset(index...); got != position {
				t.Fatalf("%v: %v lies at %d, want %d", shape, index, got, position)
			}
		}
	}
}

func TestMatchesAgreesWithEveryOffset(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		shape := Shape{1 + rng.IntN(2), 1 + rng.IntN(17), 1 + rng.IntN(2), 1 + rng.IntN(2)}
		a, b := someFormats[rng.IntN(len(someFormats))], someFormats[rng.IntN(len(someFormats))]
		x, y := a.Layout(shape), b.Layout(shape)
		want := x.Span() == y.Span()
		for _, index := range shape.Indices() {
			want = want && x.Offset(index...) == y.Offset(index...)
		}
		if got := x.Matches(y, nil); got != want {
			t.Fatalf("%v in %s matches %s: got %v", shape, a, b, got)
		}
	}
}

func TestParse(t *testing.T) {
	if f, err := ParseOprFormat("nchw > nchw8"); err != nil || f.String() != "NCHW>NCHW8" {
		t.Errorf("got %v, %v", f, err)
	}
	for _, name := range []string{"", "any", "NCH", "NCHH", "NCHW1", "NCHW08", "NCHW+8", "NCHW8x", "NCHW999",
		"NCHW8h8", "NCHWc", "NCHW8d", "OIHW8", "NIHW", "NCHW_pad", "NCHW_pad8", "NCHW_pad8w8h", "NCHW8c_pad12c", "NCHW_8w", "NCHW256c256c", "NCHW99999999999999999999"} {
		if f, err := Parse(name); err == nil {
			t.Errorf("Parse(%q) = %q, want an error", name, f)
		}
	}
}

func TestValidateRefusesOverflow(t *testing.T) {
	huge := math.MaxInt32
	for _, shape := range []Shape{{-1}, {huge, huge, huge}, {0, huge, huge, huge}, make(Shape, MaxRank+1)} {
		if shape.Validate() == nil {
			t.Errorf("%v passed", shape)
		}
	}
}

func TestGeneralOffsets(t *testing.T) {
	for _, c := range []struct {
		format       Format
		shape        Shape
		index        []int
		offset, span int
	}{
		{"NCHW8h8w32c", Shape{1, 40, 30, 20}, []int{0, 35, 17, 9}, ((((1*4+2)*3+1)*8+1)*8+1)*32 + 3, 64 * 32 * 24},
		{"NCHW4c", Shape{1, 6, 2, 2}, []int{0, 5, 1, 0}, ((1*2+1)*2+0)*4 + 1, 32},
		{"NCW16c", Shape{2, 20, 5}, []int{1, 17, 3}, ((1*2+1)*5+3)*16 + 1, 320},
		{"NWC", Shape{2, 3, 5}, []int{1, 2, 3}, (1*5+3)*3 + 2, 30},
		{"NDHWC", Shape{1, 3, 2, 4, 5}, []int{0, 2, 1, 3, 4}, ((1*4+3)*5+4)*3 + 2, 120},
		{"OIHW16i16o", Shape{20, 3, 3, 3}, []int{18, 2, 1, 2}, (((1*3+1)*3+2)*16+2)*16 + 2, 32 * 16 * 9},
		{"OIHW4i16o4i", Shape{16, 16, 1, 1}, []int{5, 14, 0, 0}, (3*16+5)*4 + 2, 256},
		{"NCHW_pad8h64w", Shape{1, 2, 3, 5}, []int{0, 1, 2, 4}, (1*8+2)*64 + 4, 2 * 8 * 64},
		{"NHWC4c_pad16c", Shape{1, 5, 1, 2}, []int{0, 4, 0, 1}, 16 + 4, 32},
		{"NWC", Shape{1, 2, 3, 4}, []int{0, 1, 0, 2}, 14, 24},
	} {
		l := c.format.Layout(c.shape)
		if offset, span := l.Offset(c.index...), l.Span(); offset != c.offset || span != c.span || c.format.Padded(c.shape).Size() != span {
			t.Errorf("%s: offset %d in %d, want %d in %d", c.format, offset, span, c.offset, c.span)
		}
	}
}

func TestDimensionsAgreeWithOffsets(t *testing.T) {
	shape := Shape{3, 19, 5, 9}
	for _, f := range someFormats {
		l, dimensions := f.Layout(shape), f.Dimensions(shape)
		var physical Shape
		for _, d := range dimensions {
			physical = append(physical, d.Extent)
		}
		for position, parts := range physical.Indices() {
			index := make([]int, len(shape))
			for i, d := range dimensions {
				index[d.Axis] = index[d.Axis]*d.Extent + parts[i]
			}
			if got := l.Offset(index...); got != position || physical.Size() != l.Span() {
				t.Fatalf("%s: %v lies at %d of %d, want %d of %d", f, index, got, l.Span(), position, physical.Size())
			}
		}
	}
}

func TestSpellings(t *testing.T) {
	for name, want := range map[string]Format{
		"NCHW4c": NCHW4, "nchw8H8W32C": "NCHW8h8w32c", "NCW16": "NCW16c", "ndhwc": "NDHWC", "oihw16I16O": "OIHW16i16o",
		"HWIO": "HWIO", "nchw_PAD8H": "NCHW_pad8h", "NCHW4C_pad8c": "NCHW4c_pad8c",
	} {
		if got, err := Parse(name); got != want || err != nil || got.IsBasic() != (got == NCHW4) {
			t.Errorf("Parse(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	if got := Format("NCDHW").For(Shape{1, 2, 3, 4, 5}); got != NCHW {
		t.Errorf("row-major at rank 5 is %q", got)
	}
}
