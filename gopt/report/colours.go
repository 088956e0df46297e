package report

import (
	"hash/crc32"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// palette holds mid tones that read on white and on near-black. Red is kept for relayouts.
var palette = map[formats.Format]string{
	formats.NCHW:   "#8590a2",
	formats.NHWC:   "#dd9a16",
	formats.NCHW4:  "#1fa88a",
	formats.NCHW8:  "#3b82f6",
	formats.NCHW16: "#a066ee",
	formats.NCHW32: "#14a9cf",
	formats.NCHW64: "#d861bd",
	formats.CHWN4:  "#7fab23",
}

var spareColours = []string{"#b9774a", "#6a70e0", "#3fa34d", "#b3a229", "#4f9aa5", "#a9719b"}

const relayoutColour = "#e5484d"

// colour gives a format the same colour in every report.
func colour(f formats.Format) string {
	if c, ok := palette[f]; ok {
		return c
	}
	return spareColours[crc32.ChecksumIEEE([]byte(f))%uint32(len(spareColours))]
}

func nodeColour(n *graph.Node) string {
	if isRelayout(n) {
		return relayoutColour
	}
	return colour(n.Plan.Format.Out)
}
