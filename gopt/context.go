package gopt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/profiles"
)

// LayoutTransformContext says which formats each kind of operator may work in on one target.
//
// The base format is legal for every kind, listed or not, and kinds that are not listed stay
// in it. A hybrid is legal wherever both its formats are. Of the legal formats, a node is
// offered those that its layout rule accepts and the cost model has a kernel for.
//
// [NewContext], [NewCustomContext] and [ReadContext] make one. Many goroutines may share it
// while none calls AddOprConfig.
type LayoutTransformContext struct {
	target    profiles.Target
	device    graph.Device
	base      formats.Format
	available []formats.Format
	kinds     []string
	configs   map[string][]formats.OprFormat
	// added holds the kinds that the user listed, as against those of a built-in table.
	added     []string
	placement Placement
}

// anyAvailable stands for every tensor format of a context, even those added later.
var anyAvailable = formats.Plain(formats.Any)

// NewCustomContext returns a context in which no kind takes part yet. The target may have any
// name, and runs what it can on device. The base format is available, listed or not.
func NewCustomContext(target profiles.Target, device graph.Device, base formats.Format, available ...formats.Format) (_ *LayoutTransformContext, err error) {
	defer panics.Catch(&err)
	if target == "" || device == "" {
		return nil, errors.New("a context needs a target and a device")
	}
	c := &LayoutTransformContext{target: target, device: device, configs: map[string][]formats.OprFormat{}}
	for _, f := range append([]formats.Format{base}, available...) {
		f, err := checkFormat(f)
		if err != nil {
			return nil, err
		}
		c.available = including(c.available, f)
	}
	c.base = c.available[0]
	return c, nil
}

// AddOprConfig lets operators of that kind work in more formats, which become available as
// tensor formats too. formats.Plain(formats.Any) stands for every available format.
// A hybrid allows that hybrid alone.
func (c *LayoutTransformContext) AddOprConfig(kind string, allowed ...formats.OprFormat) (err error) {
	defer panics.Catch(&err)
	if err := c.check(); err != nil {
		return err
	}
	if kind == "" || kind == graph.RelayoutKind {
		return fmt.Errorf("operator kind %q cannot be given formats", kind)
	}
	available, allowed := slices.Clone(c.available), slices.Clone(allowed)
	for i, f := range allowed {
		if f == anyAvailable {
			continue
		}
		f, err := checkOprFormat(f)
		if err != nil {
			return fmt.Errorf("%s: %w", kind, err)
		}
		available, allowed[i] = including(available, f.In, f.Out), f
	}
	c.available, c.configs[kind] = available, including(c.configs[kind], allowed...)
	c.kinds, c.added = including(c.kinds, kind), including(c.added, kind)
	return nil
}

// Target returns what plans are made for.
func (c *LayoutTransformContext) Target() profiles.Target { return c.target }

// Device returns where nodes run when they can.
func (c *LayoutTransformContext) Device() graph.Device { return c.device }

// BaseFormat returns the format of inputs and outputs that name none.
func (c *LayoutTransformContext) BaseFormat() formats.Format { return c.base }

// BaseOprFormat returns the OprFormat that is legal for every operator.
func (c *LayoutTransformContext) BaseOprFormat() formats.OprFormat { return formats.Plain(c.base) }

// TensorFormats returns the available formats.
func (c *LayoutTransformContext) TensorFormats() []formats.Format { return slices.Clone(c.available) }

// Kinds returns the operator kinds that take part, in the order they were added.
func (c *LayoutTransformContext) Kinds() []string { return slices.Clone(c.kinds) }

// Formats returns the formats listed for a kind, hybrids left out.
func (c *LayoutTransformContext) Formats(kind string) []formats.Format {
	var listed []formats.Format
	for _, f := range c.configs[kind] {
		if f == anyAvailable {
			listed = including(listed, c.available...)
		} else if !f.IsHybrid() {
			listed = including(listed, f.In)
		}
	}
	return listed
}

// legal returns every OprFormat that a kind may work in. The solver breaks ties in favour
// of earlier choices, so the base format comes first and hybrids come last.
func (c *LayoutTransformContext) legal(kind string) []formats.OprFormat {
	plain := including([]formats.Format{c.base}, c.Formats(kind)...)
	legal := lists.Map(plain, formats.Plain)
	for _, in := range plain {
		for _, out := range plain {
			if in != out {
				legal = append(legal, formats.OprFormat{In: in, Out: out})
			}
		}
	}
	for _, f := range c.configs[kind] {
		if f.IsHybrid() {
			legal = including(legal, f)
		}
	}
	return legal
}

// devices returns where values may lie: the context's device, and then the CPU.
func (c *LayoutTransformContext) devices() []graph.Device {
	return including([]graph.Device{c.device}, graph.CPU)
}

// check refuses a context that no constructor made.
func (c *LayoutTransformContext) check() error {
	if c == nil || c.target == "" {
		return fmt.Errorf("the context has no target: NewContext takes one of %v", profiles.Targets())
	}
	return nil
}

// snapshot returns a copy that later calls of AddOprConfig leave alone, as they only append.
func (c *LayoutTransformContext) snapshot() *LayoutTransformContext {
	copied := *c
	copied.configs = maps.Clone(c.configs)
	return &copied
}

// checkFormat returns a format of activations in its usual spelling.
func checkFormat(f formats.Format) (formats.Format, error) {
	parsed, err := formats.Parse(string(f))
	switch {
	case err != nil:
		return "", err
	case !f.Valid():
		return "", fmt.Errorf("unknown format %q: did you mean %q?", f, parsed)
	case f.IsWeight():
		return "", fmt.Errorf("%s is a format of weights, not of activations", f)
	}
	return parsed, nil
}

func checkOprFormat(f formats.OprFormat) (formats.OprFormat, error) {
	in, errIn := checkFormat(f.In)
	out, errOut := checkFormat(f.Out)
	return formats.OprFormat{In: in, Out: out}, cmp.Or(errIn, errOut)
}

// including appends the elements that list lacks.
func including[T comparable](list []T, elements ...T) []T {
	for _, e := range elements {
		if !slices.Contains(list, e) {
			list = append(list, e)
		}
	}
	return list
}
