package gopt

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// targetFormats gives a GPU one format of volumes too, for the CPU that runs their windows.
var targetFormats = map[profiles.Target][]formats.Format{
	profiles.X86:    {formats.NCHW, formats.NHWC, formats.NCHW8, formats.NCHW16, formats.NDHWC, formats.NCDHW8, formats.NCDHW16},
	profiles.ARM:    {formats.NCHW, formats.NHWC, formats.NCHW4, formats.NCHW8, formats.NDHWC, formats.NCDHW4, formats.NCDHW8},
	profiles.CUDA:   {formats.NCHW, formats.NHWC, formats.NCHW4, formats.NCHW32, formats.NCHW64, formats.CHWN4, formats.NDHWC},
	profiles.OpenCL: {formats.NCHW, formats.NHWC, formats.NCHW4, formats.NDHWC},
}

// windowKinds may work in each of their target's formats, except where cudaFormats lists fewer.
var windowKinds = []string{"ConvBias", "Depthwise", "Convolution", "ConvolutionBackwardData", "Pooling", "WarpPerspective"}

// cudaFormats follows MegEngine's table for images.
var cudaFormats = map[string][]formats.Format{
	"Convolution":             {formats.NCHW, formats.NCHW4, formats.NDHWC},
	"ConvolutionBackwardData": {formats.NCHW, formats.NCHW4, formats.NDHWC},
	"Pooling":                 {formats.NHWC, formats.NCHW4, formats.NCHW32, formats.NCHW64, formats.CHWN4, formats.NDHWC},
	"WarpPerspective":         {formats.NHWC, formats.NCHW4, formats.NCHW64},
}

// adaptableKinds may work in any available format. They are all the others but Relayout, which the
// pass itself places, and Opaque, whose nodes have kinds of their own.
var adaptableKinds = func() []string {
	kinds := append(lists.Map(opr.All(), graph.Op.Kind), "Dynamic") // which the importer defines
	slices.Sort(kinds)
	return slices.DeleteFunc(kinds, func(kind string) bool {
		return slices.Contains(windowKinds, kind) || kind == graph.RelayoutKind || kind == opr.Opaque{}.Kind()
	})
}()

func builtInKinds() []string { return slices.Concat(windowKinds, adaptableKinds) }

// NewContext returns the context of a built-in target, or of [profiles.ONNX]. Its base format is NCHW.
func NewContext(target profiles.Target) (_ *LayoutTransformContext, err error) {
	defer panics.Catch(&err)
	if strings.EqualFold(string(target), string(profiles.ONNX)) {
		return onnxContext(), nil
	}
	target, err = profiles.ParseTarget(string(target))
	if err != nil {
		return nil, err
	}
	c, err := NewCustomContext(target, target.Device(), formats.NCHW, targetFormats[target]...)
	if err != nil {
		return nil, err
	}
	for _, kind := range windowKinds {
		listed := c.available
		if fewer, ok := cudaFormats[kind]; ok && target == profiles.CUDA {
			listed = fewer
		}
		c.configs[kind] = lists.Map(listed, formats.Plain)
	}
	for _, kind := range adaptableKinds {
		c.configs[kind] = []formats.OprFormat{anyAvailable}
	}
	c.kinds = builtInKinds()
	return c, nil
}
