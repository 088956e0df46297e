package formats

import (
	"strings"

	"github.com/layoutopt/layoutopt/internal/extent"
)

const (
	maxBlock  = 256
	maxBlocks = 6
	// maxMultiple bounds what one axis is padded to a multiple of.
	maxMultiple = 4096
	padKeyword  = "_pad"
)

// alphabets holds the names of the axes, in logical order.
var alphabets = [...]string{"NCHW", "NCW", "NCDHW", "OIHW", "OIW", "OIDHW"}

// definition is what a format's name says.
type definition struct {
	letters    string // its alphabet
	order      [5]uint8
	blocks     [maxBlocks]block
	blockCount int
	// By axis: the product of its blocks, and what it is padded to a multiple of. Zero stands for 1.
	blocked, multiple [MaxRank]uint16
	pads              bool
}

type block struct{ axis, size uint16 }

// declared holds the formats of the built-in targets, which need not be read again.
var declared = func() (known [12]struct {
	Format
	definition
}) {
	for i, f := range [...]Format{NCHW, NHWC, NCHW8, NCHW16, NCHW4, NCHW32, NCHW64, CHWN4, NDHWC, NCDHW8, NCDHW16, NCDHW4} {
		known[i].Format, known[i].definition = f, *f.read()
	}
	return known
}()

// definition returns what the name says, which must not be changed. An invalid one gives NCHW's definition, and false.
func (f Format) definition() (*definition, bool) {
	for i := range declared {
		if f == declared[i].Format || f == "" {
			return &declared[i].definition, true
		}
	}
	d := f.read()
	if d != nil {
		return d, true
	}
	return &declared[0].definition, false
}

// read returns nil for a name that is not valid.
func (f Format) read() *definition {
	var d definition
	rest, ok := d.readAxes(string(f))
	if ok {
		rest, ok = d.readBlocks(rest)
	}
	if ok && rest != "" {
		ok = d.readPadding(rest)
	}
	if !ok {
		return nil
	}
	return &d
}

func (d *definition) readAxes(name string) (rest string, ok bool) {
	rank := 0
	for rank < len(name) && isLetter(rune(name[rank])) {
		rank++
	}
	for _, letters := range &alphabets {
		seen := 0
		for i := 0; len(letters) == rank && i < rank; i++ {
			axis := strings.IndexByte(letters, name[i])
			if axis >= 0 {
				d.order[i], seen = uint8(axis), seen|1<<axis
			}
		}
		if seen == 1<<len(letters)-1 {
			d.letters = letters
			return name[rank:], true
		}
	}
	return "", false
}

func (d *definition) readBlocks(text string) (rest string, ok bool) {
	for text != "" && text[0] != padKeyword[0] {
		size, axis, rest := d.readSize(text)
		if axis < 0 && rest == "" && d.blockCount == 0 && d.letters[C] == 'C' {
			axis = C
		}
		if axis < 0 || size < 2 || size > maxBlock || d.blockCount == maxBlocks || size*max(int(d.blocked[axis]), 1) > maxMultiple {
			return "", false
		}
		d.blocks[d.blockCount] = block{uint16(axis), uint16(size)}
		d.blockCount++
		d.blocked[axis] = uint16(size) * max(d.blocked[axis], 1)
		text = rest
	}
	d.multiple = d.blocked
	return text, true
}

// readPadding wants the axes in logical order, each padded further than its blocks do, so that a format has one name.
func (d *definition) readPadding(text string) bool {
	text, d.pads = strings.CutPrefix(text, padKeyword)
	for last := -1; d.pads; {
		size, axis, rest := d.readSize(text)
		if axis <= last {
			return false
		}
		blocked := max(int(d.blocked[axis]), 1)
		if size <= blocked || size > maxMultiple || size%blocked != 0 {
			return false
		}
		d.multiple[axis], last, text = uint16(size), axis, rest
		if text == "" {
			return true
		}
	}
	return false
}

// readSize reads a number and the axis after it, which is -1 if there is none.
func (d *definition) readSize(text string) (size, axis int, rest string) {
	for text != "" && text[0] >= '0' && text[0] <= '9' && size <= maxMultiple && (size > 0 || text[0] != '0') {
		size, text = 10*size+int(text[0]-'0'), text[1:]
	}
	if text != "" && text[0] >= 'a' && text[0] <= 'z' {
		axis = strings.IndexByte(d.letters, text[0]-'a'+'A')
		if axis >= 0 {
			return size, axis, text[1:]
		}
	}
	return size, -1, text
}

func isLetter(r rune) bool { return r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' }

func (d *definition) isBasic() bool { return d.letters == alphabets[0] && d.fitsStrides() }

// fitsStrides reports whether a stride for each axis and one block of channels say all.
func (d *definition) fitsStrides() bool {
	return !d.pads && (d.blockCount == 0 || d.blockCount == 1 && d.blocks[0].axis == C)
}

func (d *definition) channelBlock() int {
	if d.blockCount == 0 || d.blocks[d.blockCount-1].axis != C {
		return 1
	}
	return int(d.blocks[d.blockCount-1].size)
}

// usual returns the usual spelling of f, whose definition is d: NCHW4 for NCHW4c, but NCW4c for NCW4.
func (d *definition) usual(f Format) Format {
	switch {
	case d.blockCount != 1 || !d.fitsStrides() || d.letters[C] != 'C':
		return f
	case d.isBasic():
		return Format(strings.TrimSuffix(string(f), "c"))
	case strings.HasSuffix(string(f), "c"):
		return f
	default:
		return f + "c"
	}
}

// axisAt returns the axis that lies at a position, counted from the outermost.
func (d *definition) axisAt(position int, shape Shape) int {
	if len(shape) != len(d.letters) {
		return position
	}
	return int(d.order[position])
}

func (d *definition) padded(axis, e int) int {
	multiple := int(d.multiple[axis])
	if multiple > 0 {
		return extent.Mul(extent.CeilDiv(e, multiple), multiple)
	}
	return e
}

// steps returns how many strides an axis spans.
func (d *definition) steps(axis, e int) int {
	if d.multiple[axis] == 0 {
		return e
	}
	return extent.FloorDiv(d.padded(axis, e), max(int(d.blocked[axis]), 1))
}
