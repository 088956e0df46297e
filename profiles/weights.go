package profiles

import "github.com/layoutopt/layoutopt/formats"

// WeightPacker is a [CostModel] whose kernels take a convolution's weights in a format of their own.
// Those of any other take them as they are stored.
type WeightPacker interface {
	CostModel
	// WeightFormat returns the format, as in OIHW16i16o, for the kernel that Kernel gave for the site.
	// It is asked only about the sites of a plan. The empty format stands for the stored order.
	WeightFormat(s Site) formats.Format
}
