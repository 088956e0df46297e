package main

import (
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/picture"
	"github.com/layoutopt/layoutopt/vision"
)

var (
	imageExtensions = []string{"jpg", "jpeg", "png", "webp", "gif", "bmp", "tif", "tiff"}
	fits            = map[string]vision.Fit{"letterbox": vision.Letterbox, "crop": vision.Crop}
	filters         = map[string]vision.Filter{"bilinear": vision.Bilinear}
)

// imageFlags say how an image becomes an input.
type imageFlags struct {
	vision.Options
	channels, fit, filter string
}

func (f *imageFlags) addTo(cmd *cobra.Command) {
	parsedFlag(cmd, &f.Scale, "scale", "multiply an image's pixels, 0 to 255, by `X` (default 1/255)", parseScale)
	parsedFlag(cmd, &f.Mean, "mean", "then subtract `X[,X,X]`, for all channels or for each", parseNumbers)
	parsedFlag(cmd, &f.Deviation, "deviation", "then divide by `X[,X,X]`, for all channels or for each", parseNumbers)
	choiceFlag(cmd, &f.channels, "channel-order", "give an image's channels in `ORDER`: rgb or bgr (default rgb)", "rgb", "bgr")
	choiceFlag(cmd, &f.fit, "fit", "`HOW` an image meets the input's size: stretch, letterbox or crop (default stretch)", "stretch", "letterbox", "crop")
	choiceFlag(cmd, &f.filter, "filter", "sample an image by `FILTER`: antialiased, as Pillow, or bilinear, as OpenCV (default antialiased)", "antialiased", "bilinear")
	parsedFlag(cmd, &f.Region, "region", "use only the part `LEFT,TOP,RIGHT,BOTTOM` of an image", parseRegion)
}

func parseRegion(text string) (image.Rectangle, error) {
	var edges []int
	for word := range strings.SplitSeq(text, ",") {
		edge, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil {
			return image.Rectangle{}, fmt.Errorf("%q is not a whole number", word)
		}
		edges = append(edges, edge)
	}
	if len(edges) != 4 || edges[0] >= edges[2] || edges[1] >= edges[3] {
		return image.Rectangle{}, errors.New("want a box's left, top, right and bottom edges, as in 10,20,110,220")
	}
	return image.Rect(edges[0], edges[1], edges[2], edges[3]), nil
}

// tensor returns a batch of images for one of w's inputs, and notes in w where each lies. A single one fills every slot.
func (f *imageFlags) tensor(w *workload, port graph.Port, images []image.Image) (t *graph.Tensor, err error) {
	o, shape := f.Options, port.Value.Shape
	o.BGR, o.Fit, o.Filter = f.channels == "bgr", fits[f.fit], filters[f.filter]
	if len(images) > 1 && (len(shape) != 4 || shape[0] != len(images)) {
		return nil, fmt.Errorf("it is %v, so it cannot take %d pictures as a batch", shape, len(images))
	}
	for slot, img := range images {
		if !o.Region.Empty() && !o.Region.Overlaps(img.Bounds()) {
			return nil, fmt.Errorf("--region lies outside the image, which is %dx%d", img.Bounds().Dx(), img.Bounds().Dy())
		}
		var back vision.Transform
		if slot == 0 {
			t, back, err = vision.FromImage(img, port.Value.Type, o)
		} else {
			back, err = vision.Resize(t, slot, img, o)
		}
		if err != nil {
			return nil, err
		}
		which := "the image"
		if len(images) > 1 {
			which = fmt.Sprint("image ", slot)
		}
		if o.Fit != vision.Stretch || !o.Region.Empty() {
			w.placements = append(w.placements, fmt.Sprintf("(x, y) of input %q is (%.6g*x%+.6g, %.6g*y%+.6g) of %s", port.Name, back[0], back[2], back[4], back[5], which))
		}
	}
	return t, nil
}

// isImage goes by a file's name, and failing that by its contents. A pipe cannot be read twice, so it has only its name.
func isImage(f *os.File) bool {
	return slices.Contains(imageExtensions, strings.TrimPrefix(extensionOf(f.Name()), ".")) || picture.Is(io.NewSectionReader(f, 0, math.MaxInt64))
}
