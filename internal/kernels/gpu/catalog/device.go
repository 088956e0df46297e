package catalog

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// Device is a GPU's description, under one API.
type Device struct {
	Name string
	// Aliases are the names of other devices that are much the same.
	Aliases         []string
	Capability      Capability
	Multiprocessors float64
	// Tensor is the rate of the tensor cores in each type, in 10^12 operations a second.
	Tensor struct{ F16, TF32, I8 float64 }
	L2MiB  float64 `yaml:"l2_mib"`
	L2GBs  float64 `yaml:"l2_gbs"`
	// Lanes is the number of instructions that the whole device starts in a cycle.
	Lanes, Gigahertz float64
	MemoryGBs        float64 `yaml:"memory_gbs"`
	LinkGBs          float64 `yaml:"link_gbs"`
	Launch           float64 `yaml:"launch_us"`
	Transfer         float64 `yaml:"transfer_us"`
	// Latency is that of one load from memory.
	Latency float64 `yaml:"latency_us"`
	// Dot says that one instruction multiplies and sums four pairs of bytes.
	Dot  bool
	Mali *mali

	API API `yaml:"-"`
	// Without lists the algorithms that must not be offered, with spaces between them.
	Without string `yaml:"-"`
	// TF32 lets products of float32 round their operands, and so use tensor cores.
	TF32 bool `yaml:"-"`
}

//go:embed devices/*.yaml
var deviceFiles embed.FS

var descriptions = sync.OnceValues(func() (all []Device, err error) {
	files, err := deviceFiles.ReadDir("devices")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, err := deviceFiles.ReadFile("devices/" + file.Name())
		if err != nil {
			return nil, err
		}
		var listed []Device
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&listed); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		all = append(all, listed...)
	}
	return all, nil
})

// Describe returns the description of the device that a driver or a user calls so, or else the API's generic one.
func Describe(api API, name string) (*Device, error) {
	all, err := descriptions()
	if err != nil {
		return nil, err
	}
	words := wordsOf(name)
	isNamed := func(known string) bool { return strings.Contains(words, wordsOf(known)) }
	i := slices.IndexFunc(all, func(d Device) bool { return isNamed(d.Name) || slices.ContainsFunc(d.Aliases, isNamed) })
	if i < 0 {
		i = slices.IndexFunc(all, func(d Device) bool { return d.Name == "generic-"+string(api) })
	}
	d := all[i]
	if d.Mali != nil && api != OpenCL {
		return nil, fmt.Errorf("%s has no CUDA: its target is %s", name, OpenCL)
	}
	// Under OpenCL, the kernels know only Arm's dot product.
	d.API, d.Dot = api, d.Dot && (api == CUDA || d.Mali != nil)
	d.L2GBs = cmp.Or(d.L2GBs, 3*d.MemoryGBs)
	if api != CUDA {
		d.Capability = 0
	}
	return &d, nil
}

var word = regexp.MustCompile(`\pL+|\d+`)

// wordsOf returns a name's words and numbers in lower case, with a space on both sides of each.
func wordsOf(name string) string {
	return " " + strings.Join(word.FindAllString(strings.ToLower(name), -1), " ") + " "
}
