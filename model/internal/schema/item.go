package schema

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/yamltext"
)

const (
	// maxItems bounds what aliases may expand to. The largest graph needs fewer.
	maxItems = 1 << 24
	// maxDepth is more than any model nests, and bounds recursion.
	maxDepth = 128
	// maxKeys is more than any mapping has, and lets keys be searched one by one.
	maxKeys = 1000
)

type itemKind uint8

const (
	null itemKind = iota
	scalar
	sequence
	mapping
)

// item is a YAML value with its aliases and merge keys resolved. A scalar stays text until
// it is known what it stands for, so a quoted number is a number and 123 can be a name.
type item struct {
	kind itemKind
	// anchored says that it defines an anchor, itself or within.
	anchored bool
	line     int
	text     string
	keys     []key
	// values holds the elements of a sequence, or one value for each key of a mapping.
	values []*item
	// size and depth measure the item with its aliases written out.
	size, depth int
}

// key is one of a mapping's, in lower case.
type key struct {
	line int
	text string
}

// converter holds the items of the nodes that aliases and merge keys can reach.
// One that is still being converted is nil.
type converter map[*yaml.Node]*item

// convert returns n's item. Shared says that n can be reached again.
func (c converter) convert(n *yaml.Node, shared bool) *item {
	it := &item{line: n.Line, size: 1, anchored: n.Anchor != ""}
	if n.Kind == yaml.AliasNode {
		if earlier, ok := c[n.Alias]; ok && earlier == nil {
			it.fail("alias *%s lies inside its own anchor", n.Value)
		}
		*it = *c.convert(n.Alias, true)
		it.anchored = false
		return it
	}
	shared = shared || it.anchored
	if shared {
		if earlier, ok := c[n]; earlier != nil {
			return earlier
		} else if ok {
			it.fail("a mapping merges one that it lies inside")
		}
		c[n] = nil
	}
	switch n.Kind {
	case yaml.SequenceNode:
		it.kind, it.values = sequence, make([]*item, len(n.Content))
		for i, element := range n.Content {
			it.values[i] = it.adopt(c.convert(element, shared))
			if !shared {
				n.Content[i] = nil // so that a large file is not held twice
			}
		}
	case yaml.MappingNode:
		c.fillMapping(it, n, shared)
	default:
		it.setScalar(n)
	}
	if shared {
		c[n] = it
	}
	return it
}

func (it *item) setScalar(n *yaml.Node) {
	switch n.ShortTag() {
	case "!!null":
		it.text = n.Value
	case "!!binary":
		text, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			it.fail("%w", err)
		}
		it.kind, it.text = scalar, string(text)
	default:
		it.kind, it.text = scalar, n.Value
	}
	it.size = sizeOf(it.text)
}

// sizeOf counts a long text as several values, so that it cannot be repeated without bound.
func sizeOf(text string) int { return 1 + len(text)/64 }

// adopt counts child as part of it.
func (it *item) adopt(child *item) *item {
	it.size, it.depth, it.anchored = it.size+child.size, max(it.depth, child.depth+1), it.anchored || child.anchored
	if it.size > maxItems {
		it.fail("with its aliases written out, the file is over the limit of %d values", maxItems)
	}
	if it.depth > maxDepth {
		it.fail("values are nested over the limit of %d deep", maxDepth)
	}
	return child
}

// fillMapping puts keys in lower case.
func (c converter) fillMapping(it *item, n *yaml.Node, shared bool) {
	entries, examined, err := yamltext.Entries(n, func(key string) string { return strings.ToLower(strings.TrimSpace(key)) })
	bail.If(err)
	if len(entries) > maxKeys {
		it.fail("a mapping is over the limit of %d keys", maxKeys)
	}
	it.kind, it.size = mapping, examined
	it.keys, it.values = make([]key, len(entries)), make([]*item, len(entries))
	for i, entry := range entries {
		it.size += len(entry.Name) / 64
		it.keys[i], it.values[i] = key{entry.Key.Line, entry.Name}, it.adopt(c.convert(entry.Value, shared || entry.Merged))
	}
}

// lineError is a fault at a line of the file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

func (e *lineError) Unwrap() error { return e.err }

func (it *item) fail(format string, args ...any) {
	bail.If(&lineError{it.line, fmt.Errorf(format, args...)})
}

func (k key) fail(format string, args ...any) { (&item{line: k.line}).fail(format, args...) }

// within runs f, and passes any fault through describe. One that names no line is put at this item's.
func (it *item) within(describe func(error) error, f func()) {
	switch err := bail.Try(f).(type) {
	case nil:
	case *lineError:
		bail.If(&lineError{err.line, describe(err.err)})
	default:
		bail.If(&lineError{it.line, describe(err)})
	}
}

// prefix describes a fault as one in a part of that name.
func prefix(format string, args ...any) func(error) error {
	return func(err error) error { return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err) }
}

// String describes the item for a message.
func (it *item) String() string {
	return [...]string{null: "nothing", scalar: fmt.Sprintf("%.40q", it.text), sequence: "a list", mapping: "a mapping"}[it.kind]
}

func (it *item) want(kind itemKind, what string) { it.expect(it.kind == kind, what) }

func (it *item) expect(ok bool, what string) {
	if !ok {
		it.fail("got %v, want %s", it, what)
	}
}

// expectFit is expect for a number and its type, which is spelled only for a fault.
func (it *item) expectFit(ok bool, in fmt.Stringer) {
	if !ok {
		it.expect(false, "a number that fits "+in.String())
	}
}

// list returns the elements of a sequence. Anything else is a list of one.
func (it *item) list() []*item {
	if it.kind == sequence {
		return it.values
	}
	return []*item{it}
}

func (it *item) string() string {
	it.want(scalar, "a name")
	return it.text
}

// word returns a name from a fixed set, which has no letter case.
func (it *item) word() string { return strings.ToLower(strings.TrimSpace(it.string())) }

var truths = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}

func (it *item) bool() bool {
	it.want(scalar, "true or false")
	truth, ok := truths[it.word()]
	it.expect(ok, "true or false")
	return truth
}

// int64 reads 010 as ten, as people mean it, and takes 3.0 for 3.
func (it *item) int64() int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(it.text), 10, 64); err == nil {
		return n
	}
	x, err := strconv.ParseFloat(strings.TrimSpace(it.text), 64)
	it.expect(err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<53, "a whole number")
	return int64(x)
}

func (it *item) int() int {
	n := it.int64()
	it.expect(n == int64(int32(n)), "a number that fits 32 bits")
	return int(n)
}

var yamlFloats = strings.NewReplacer(".inf", "inf", ".nan", "nan")

func (it *item) float(bits int) float64 {
	it.want(scalar, "a number")
	x, err := strconv.ParseFloat(yamlFloats.Replace(it.word()), bits)
	it.expect(err == nil, "a number")
	return x
}
