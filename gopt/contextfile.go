package gopt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/yamltext"
	"github.com/layoutopt/layoutopt/profiles"
)

const (
	contextVersion  = "1"
	maxContextBytes = 1 << 16
)

// ReadContext reads a context from YAML:
//
//	version: 1              # may be left out
//	extends: x86            # start from a built-in target; otherwise from nothing
//	target: mine            # default: the target it extends, or else the device
//	device: cpu             # default: that of the target
//	placement: cost         # default: device; see Placement
//	base: NCHW              # the default
//	formats: [NCHW32]       # available, beside those that operators name
//	operators:              # each entry is a call of AddOprConfig
//	  ConvBias: [HWNC16, NCHW>NCHW32]
//	  Blur: any
//
// Keys, formats and the built-in targets and kinds take any letter case. A top-level key that
// defines an anchor, or starts with x-, is ignored.
func ReadContext(r io.Reader) (_ *LayoutTransformContext, err error) {
	defer panics.Catch(&err)
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	text, err := io.ReadAll(io.LimitReader(r, maxContextBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxContextBytes {
		return nil, fmt.Errorf("the context is over the limit of %d bytes", maxContextBytes)
	}
	if text, err = yamltext.Text(text); err != nil {
		return nil, err
	}
	root, err := yamltext.Parse(text)
	if err != nil {
		return nil, err
	}
	file := contextFile{extends: &LayoutTransformContext{}, base: formats.NCHW}
	if root != nil {
		if err := eachEntry(root, strings.ToLower, file.set); err != nil {
			return nil, err
		}
	}
	return file.context()
}

// contextFile gathers a file's entries, which may come in any order.
type contextFile struct {
	extends   *LayoutTransformContext
	target    profiles.Target
	device    graph.Device
	base      formats.Format
	available []formats.Format
	placement Placement
	operators *yaml.Node
}

func (f *contextFile) set(key, value *yaml.Node) error {
	switch key.Value {
	case "version":
		return readWord(value, func(word string) error {
			if word != contextVersion {
				return fmt.Errorf("this program reads version %s, not %q", contextVersion, word)
			}
			return nil
		})
	case "extends":
		return readWord(value, func(word string) (err error) {
			f.extends, err = NewContext(profiles.Target(word))
			return err
		})
	case "target":
		return readWord(value, func(word string) error {
			builtIn, _ := profiles.ParseTarget(word)
			f.target = cmp.Or(builtIn, profiles.Target(word))
			return nil
		})
	case "device":
		return readWord(value, func(word string) error {
			f.device = graph.Device(strings.ToLower(word))
			return nil
		})
	case "placement":
		return readWord(value, func(word string) error {
			f.placement = Placement(strings.ToLower(word))
			return f.placement.check()
		})
	case "base":
		return readWord(value, func(word string) (err error) {
			f.base, err = parseFormat(word)
			return err
		})
	case "formats":
		return eachWord(value, func(word string) error {
			format, err := parseFormat(word)
			f.available = append(f.available, format)
			return err
		})
	case "operators":
		f.operators = value
		return nil
	}
	if value.Anchor != "" || strings.HasPrefix(key.Value, "x-") {
		return nil
	}
	return yamltext.AtLine(key, suggest.Unknown("key", key.Value, []string{"version", "extends", "target", "device", "placement", "base", "formats", "operators"}))
}

func (f *contextFile) context() (*LayoutTransformContext, error) {
	target := cmp.Or(f.target, f.extends.target, profiles.Target(f.device))
	if target == "" {
		return nil, fmt.Errorf("the context has no target: give target, or extends with one of %v", profiles.Targets())
	}
	device := cmp.Or(f.device, f.extends.device, target.Device())
	c, err := NewCustomContext(target, device, f.base, slices.Concat(f.extends.available, f.available)...)
	if err != nil {
		return nil, err
	}
	c.kinds, c.placement = f.extends.kinds, f.placement
	maps.Copy(c.configs, f.extends.configs)
	if f.operators == nil {
		return c, nil
	}
	err = eachEntry(f.operators, builtInSpelling, func(kind, allowed *yaml.Node) error {
		return eachWord(allowed, func(word string) error {
			if strings.EqualFold(word, string(formats.Any)) {
				return c.AddOprConfig(kind.Value, anyAvailable)
			}
			format, err := formats.ParseOprFormat(word)
			if err != nil {
				return err
			}
			return c.AddOprConfig(kind.Value, format)
		})
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func parseFormat(word string) (formats.Format, error) {
	f, err := formats.Parse(word)
	if err != nil {
		return "", err
	}
	return checkFormat(f)
}

// builtInSpelling returns the built-in kind that matches in any letter case. Others are the user's own.
func builtInSpelling(kind string) string {
	for _, builtIn := range builtInKinds() {
		if strings.EqualFold(kind, builtIn) {
			return builtIn
		}
	}
	return kind
}
