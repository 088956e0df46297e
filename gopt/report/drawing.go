package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// A network is long and thin, so its drawing wraps like text, into bands of a few layers.
const (
	layersPerBand = 10
	bandMargin    = 7
)

// The lengths of a box's title and of its name, in characters.
const roomyTitle, longestTitle, longestName = 13, 17, 18

// A band is a window on the drawing. Edges that leave on its right enter the next at the same height.
type band struct {
	ViewBox string
	Edges   []edge
	Boxes   []box
}

type edge struct {
	Path, Colour string
	Fused        bool
}

type box struct {
	X, Y                int
	Class               string
	Colour, InputColour string
	Title, Format, Time string
	Name                string
	Tip, Anchor         string
	Load                float64 // the length of its time bar
}

// draw returns nil if the graph is too large to draw.
func draw(amount unit, g *graph.Graph, anchors map[*graph.Node]string, costliest float64) []band {
	layers := layered(g)
	var bands []band
	for first := 0; first < len(layers); first += layersPerBand {
		end := min(first+layersPerBand, len(layers))
		var b band
		bottom := 0
		for _, layer := range layers[first:min(end+1, len(layers))] {
			for _, c := range layer {
				for _, l := range c.links {
					b.Edges = append(b.Edges, edgeTo(c, l))
					bottom = max(bottom, l.from.y, c.y)
				}
				if c.layer < end && !c.isLane() {
					b.Boxes = append(b.Boxes, boxOf(amount, c, anchors[c.node], costliest))
					bottom = max(bottom, c.y+c.reach())
				}
			}
		}
		left := first*layerPitch - (layerPitch-boxWidth)/2
		b.ViewBox = fmt.Sprint(left, -bandMargin, layersPerBand*layerPitch, bottom+2*bandMargin)
		bands = append(bands, b)
	}
	return bands
}

func edgeTo(c *cell, l link) edge {
	start, end := l.from.layer*layerPitch+boxWidth, c.layer*layerPitch
	middle := (start + end) / 2
	path := fmt.Sprintf("M%d %dC%d %d %d %d %d %d", start, l.from.y, middle, l.from.y, middle, c.y, end, c.y)
	if c.isLane() {
		path += fmt.Sprint("h", boxWidth)
	}
	return edge{path, colour(l.value.Format), l.value.Fused}
}

func boxOf(amount unit, c *cell, anchor string, costliest float64) box {
	const padding = 8
	b := box{X: c.layer * layerPitch, Y: c.y - c.reach(), Anchor: anchor}
	if c.port != nil {
		v := c.port.Value
		b.Class, b.Colour, b.Title, b.Format = "port", colour(v.Format), shortened(c.port.Name, roomyTitle), string(v.Format)
		b.Tip = words.Printable(c.port.Name) + "\n" + v.String()
		return b
	}
	n := c.node
	b.Class, b.Colour, b.Title, b.Format = "node", nodeColour(n), caption(n), n.Plan.Format.String()
	b.Name = shortened(n.Name, longestName)
	b.Load = percent(n.Plan.Cost, costliest) / 100 * (boxWidth - 2*padding)
	switch {
	case isRelayout(n):
		b.Class = "relayout"
	case n.Plan.Format.IsHybrid():
		b.InputColour = colour(n.Plan.Format.In)
	}
	if len(b.Format) <= len(formats.NCHW16) { // there is no room for both
		b.Time = amount(n.Plan.Cost)
	}
	b.Tip = strings.Join([]string{
		words.Printable(n.Name),
		fmt.Sprintf("%s(%s) -> %s", words.Printable(n.Op.Kind()), typeList(n.Inputs), typeList(n.Outputs)),
		words.Printable(fmt.Sprintf("%s on %s, %s", n.Plan.Kernel, n.Plan.Device, amount(n.Plan.Cost))),
	}, "\n")
	return b
}

func caption(n *graph.Node) string {
	title := words.Printable(n.Op.Kind())
	if isTransfer(n) {
		title = "To " + words.Printable(string(n.Outputs[0].Device))
	}
	if utf8.RuneCountInString(title) > longestTitle {
		return fmt.Sprintf("%.*s…", longestTitle-1, title)
	}
	return title
}

// Squeezed reports whether the title must be narrowed to fit.
func (b box) Squeezed() bool { return utf8.RuneCountInString(b.Title) > roomyTitle }

// LongFormat reports whether the format must be narrowed to fit.
func (b box) LongFormat() bool { return len(b.Format) > roomyTitle }
