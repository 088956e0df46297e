package formats

import (
	"math"
	"math/rand/v2"
	"testing"
)

var someFormats = []Format{NCHW, NHWC, NCHW4, NCHW8, NCHW16, NCHW32, NCHW64, CHWN4, "HWNC3", "NHCW2"}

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
	for _, name := range []string{"", "any", "NCH", "NCHH", "NCHW1", "NCHW08", "NCHW+8", "NCHW8x", "NCHW999"} {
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
