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
	"github.com/layoutopt/layoutopt/internal/suggest"
	"github.com/layoutopt/layoutopt/profiles"
)

const maxContextBytes = 1 << 16

// ReadContext reads a context from YAML:
//
//	extends: x86            # start from a built-in target; otherwise from nothing
//	target: mine            # default: the target it extends
//	device: cpu             # default: that of the target
//	base: NCHW              # the default
//	formats: [NCHW32]       # available, beside those that operators name
//	operators:              # each entry is a call of AddOprConfig
//	  ConvBias: [HWNC16, NCHW>NCHW32]
//	  Blur: any
func ReadContext(r io.Reader) (*LayoutTransformContext, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxContextBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxContextBytes {
		return nil, fmt.Errorf("the context is over the limit of %d bytes", maxContextBytes)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	file := contextFile{extends: &LayoutTransformContext{}, base: formats.NCHW}
	for _, root := range document.Content {
		if err := eachEntry(root, file.set); err != nil {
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
	operators *yaml.Node
}

func (f *contextFile) set(key, value *yaml.Node) error {
	switch key.Value {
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
	case "base":
		return readWord(value, func(word string) (err error) {
			f.base, err = formats.Parse(word)
			return err
		})
	case "formats":
		return eachWord(value, func(word string) error {
			format, err := formats.Parse(word)
			f.available = append(f.available, format)
			return err
		})
	case "operators":
		f.operators = value
		return nil
	default:
		return atLine(key, suggest.Unknown("key", key.Value, []string{"extends", "target", "device", "base", "formats", "operators"}))
	}
}

func (f *contextFile) context() (*LayoutTransformContext, error) {
	target := cmp.Or(f.target, f.extends.target)
	if target == "" {
		return nil, fmt.Errorf("the context has no target: give target, or extends with one of %v", profiles.Targets())
	}
	device := cmp.Or(f.device, f.extends.device, target.Device())
	c, err := NewCustomContext(target, device, f.base, slices.Concat(f.extends.available, f.available)...)
	if err != nil {
		return nil, err
	}
	c.kinds = f.extends.kinds
	maps.Copy(c.configs, f.extends.configs)
	if f.operators == nil {
		return c, nil
	}
	err = eachEntry(f.operators, func(kind, allowed *yaml.Node) error {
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

func eachEntry(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n = resolved(n); n.Kind != yaml.MappingNode {
		return atLine(n, errors.New("want keys and values"))
	}
	seen := map[string]bool{}
	for entry := range slices.Chunk(n.Content, 2) {
		key := resolved(entry[0])
		if seen[key.Value] {
			return atLine(key, fmt.Errorf("%q is given twice", key.Value))
		}
		seen[key.Value] = true
		if err := visit(key, entry[1]); err != nil {
			return err
		}
	}
	return nil
}

// eachWord takes a list of words, or one word.
func eachWord(n *yaml.Node, visit func(string) error) error {
	if n = resolved(n); n.Kind != yaml.SequenceNode {
		return readWord(n, visit)
	}
	for _, item := range n.Content {
		if err := readWord(item, visit); err != nil {
			return err
		}
	}
	return nil
}

func readWord(n *yaml.Node, visit func(string) error) error {
	if n = resolved(n); n.Kind != yaml.ScalarNode || n.Value == "" {
		return atLine(n, errors.New("want a name"))
	}
	return atLine(n, visit(n.Value))
}

func resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func atLine(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", n.Line, err)
}
