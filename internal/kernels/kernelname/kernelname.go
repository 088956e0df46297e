// Package kernelname is the one grammar of kernel names, on the CPU and on GPUs:
//
//	family/type/isa[/knobs[-variant]]
//
// as in depthwise/f32/avx2/c1w12 and depthwise/u8/cuda/c4w2-dot. A knob is a letter and a number,
// or a letter alone. Plans store these names, so one that has been released must keep its meaning.
package kernelname

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
)

// Name is a kernel's name in its parts.
type Name struct {
	// ISA is an instruction set, or a GPU's API.
	Family, Type, ISA string
	Knobs             []Knob
	// Variant starts with its hyphen.
	Variant string
}

// Knob is one setting of a kernel.
type Knob struct {
	Letter byte
	Value  int
}

// Flag is the Value of a knob that is a letter alone.
const Flag = -1

// TypeName returns the short name of an element type, as f32 is of float32.
func TypeName(d formats.DType) string { return typeWords.Replace(d.String()) }

var typeWords = strings.NewReplacer("float", "f", "uint", "u", "int", "i")

// String returns what Parse takes.
func (n Name) String() string {
	text := append(make([]byte, 0, 48), n.Family+"/"+n.Type+"/"+n.ISA...)
	if len(n.Knobs) > 0 {
		text = append(text, '/')
	}
	for _, k := range n.Knobs {
		text = append(text, k.Letter)
		if k.Value != Flag {
			text = strconv.AppendInt(text, int64(k.Value), 10)
		}
	}
	return string(append(text, n.Variant...))
}

var (
	grammar = regexp.MustCompile(`^([a-z0-9]+)/([a-z0-9]+)/([a-z0-9]+)(?:/((?:[a-z]\d{0,9})*)(-[a-z]+)?)?$`)
	knob    = regexp.MustCompile(`[a-z]\d*`)
)

// Split reads a name with any knobs.
func Split(text string) (Name, bool) {
	parts := grammar.FindStringSubmatch(text)
	if parts == nil {
		return Name{}, false
	}
	n := Name{Family: parts[1], Type: parts[2], ISA: parts[3], Variant: parts[5]}
	for _, word := range knob.FindAllString(parts[4], -1) {
		value, err := strconv.Atoi(word[1:])
		if err != nil {
			value = Flag
		}
		n.Knobs = append(n.Knobs, Knob{word[0], value})
	}
	return n, true
}

// Parse reads a name whose knobs are among some letters, and in their order. A capital stands for a flag.
func Parse(text, letters string) (Name, bool) {
	n, ok := Split(text)
	for _, k := range n.Knobs {
		letter := string(k.Letter)
		if k.Value == Flag {
			letter = strings.ToUpper(letter)
		}
		if _, letters, ok = strings.Cut(letters, letter); !ok {
			return Name{}, false
		}
	}
	return n, ok
}

// Knob returns the value of a knob, or absent if the name lacks it.
func (n Name) Knob(letter byte, absent int) int {
	for _, k := range n.Knobs {
		if k.Letter == letter {
			return k.Value
		}
	}
	return absent
}
