package formats_test

import (
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt/formats"
)

// A format maps a logical index to a place in memory. Ten channels in blocks of 8 take the room of 16.
func ExampleFormat_Layout() {
	shape := formats.Shape{1, 10, 2, 2}
	for _, f := range []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW8} {
		l := f.Layout(shape)
		fmt.Printf("%-5s channel 9 starts at %d of %d\n", f, l.Offset(0, 9, 0, 0), l.Span())
	}
	// Output:
	// NCHW  channel 9 starts at 36 of 40
	// NHWC  channel 9 starts at 9 of 40
	// NCHW8 channel 9 starts at 33 of 64
}

// A name is a definition, so an accelerator's tiles need no registration.
func ExampleParse() {
	tiled, err := formats.Parse("NCHW8h8w32c")
	if err != nil {
		log.Fatal(err)
	}
	shape := formats.Shape{1, 16, 30, 30}
	fmt.Println(tiled.Padded(shape))
	fmt.Println(tiled.Dimensions(shape))
	// Output:
	// 1x32x32x32
	// [{0 1} {1 1} {2 4} {3 4} {2 8} {3 8} {1 32}]
}

func ExampleParseOprFormat() {
	f, err := formats.ParseOprFormat("nchw > nchw8")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f, f.IsHybrid(), f.Out.Block())
	// Output: NCHW>NCHW8 true 8
}
