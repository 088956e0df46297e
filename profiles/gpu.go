package profiles

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// gpu is a device's description, under one API.
type gpu struct {
	Name string
	// Lanes is the number of instructions that the whole device starts in a cycle.
	Lanes, Gigahertz float64
	MemoryGBs        float64 `yaml:"memory_gbs"`
	LinkGBs          float64 `yaml:"link_gbs"`
	Launch           float64 `yaml:"launch_us"`
	Transfer         float64 `yaml:"transfer_us"`
	// Latency is that of one trip to memory.
	Latency float64 `yaml:"latency_us"`
	// Dot says that one instruction multiplies and sums four pairs of bytes.
	Dot  bool
	Mali *mali

	api catalog.API
}

//go:embed devices/gpu/*.yaml
var gpuFiles embed.FS

var gpuDescriptions = sync.OnceValues(func() (all []gpu, err error) {
	files, err := gpuFiles.ReadDir("devices/gpu")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, err := gpuFiles.ReadFile("devices/gpu/" + file.Name())
		if err != nil {
			return nil, err
		}
		var listed []gpu
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&listed); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		all = append(all, listed...)
	}
	return all, nil
})

// newGPU returns the description that m.GPU names, or else the generic one of m.Target.
func newGPU(m Machine) (*gpu, error) {
	if m.Target != CUDA && m.Target != OpenCL {
		return nil, fmt.Errorf("target %s has no GPU", m.Target)
	}
	all, err := gpuDescriptions()
	if err != nil {
		return nil, err
	}
	name := wordsOf(m.GPU)
	i := slices.IndexFunc(all, func(g gpu) bool { return strings.Contains(name, wordsOf(g.Name)) })
	if i < 0 {
		i = slices.IndexFunc(all, func(g gpu) bool { return g.Name == "generic-"+string(m.Target) })
	}
	g := all[i]
	if g.api = catalog.API(m.Target); g.Mali != nil && g.api != catalog.OpenCL {
		return nil, fmt.Errorf("%s has no CUDA: its target is %s", m.GPU, OpenCL)
	}
	// Under OpenCL, the kernels know only Arm's dot product.
	g.Dot = g.Dot && (g.api == catalog.CUDA || g.Mali != nil)
	return &g, nil
}

// wordsOf returns a name's words in lower case, with a space on both sides of each.
func wordsOf(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return " " + strings.Join(words, " ") + " "
}

// maxGPUKernels bounds what tuning has to compile and time at one site.
const maxGPUKernels = 12

// kernels returns the kernels that can run one node's tasks, the default and cheapest first.
func (g *gpu) kernels(tasks []task.Task) []Kernel {
	if len(tasks) == 0 || len(tasks[0].In) == 0 {
		return nil
	}
	var offered []Kernel
	for _, k := range g.candidates(tasks) {
		if k.Fits(tasks) {
			offered = append(offered, Kernel{k.String(), g.cost(k, tasks)})
		}
	}
	slices.SortStableFunc(offered, func(a, b Kernel) int { return cmp.Compare(a.Cost, b.Cost) })
	// Arm's rules come from measurements, so they overrule the model.
	if k, ruled := g.maliDepthwise(&tasks[0]); ruled && k.Fits(tasks) {
		first := Kernel{k.String(), g.cost(k, tasks)}
		if offered = slices.DeleteFunc(offered, func(o Kernel) bool { return o.Name == first.Name }); len(offered) > 0 {
			first.Cost = min(first.Cost, offered[0].Cost)
		}
		offered = slices.Insert(offered, 0, first)
	}
	return offered[:min(len(offered), maxGPUKernels)]
}

// transfer returns the price of an upload or a download.
func (g *gpu) transfer(bytes int) Kernel {
	return Kernel{"transfer/" + string(g.api), g.Transfer + float64(bytes)/(1e3*g.LinkGBs)}
}
