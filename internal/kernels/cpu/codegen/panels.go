package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// panels is the layout of packed weights, in the order that the microkernel reads them.
//
// A panel serves one tile of output channels, and is made of rows that hold 32 bits for each:
// the bias; then a row for each kernel row, group of words, kernel column and word of the group;
// and then, if corrected, one for each tap. A word is one channel of float32, two of bfloat16, or two
// or four of bytes.
type panels struct {
	all   []panel
	bytes int
	// width is the output channels in a row, and outputs those of all the panels.
	width, outputs int
	kernel         [2]int
	// unroll is the words in a group, and wordChannels how many indices of the input's view each spans.
	unroll, wordChannels int
	// blockGroups is how many groups a block of the input holds, if that is enough for a loop of their own.
	blockGroups       int
	biased, corrected bool
	// groupInputs and groupOutputs are the channels of one group, or 0 if there is only one.
	groupInputs, groupOutputs int
}

type panel struct {
	offset, bytes int
	// words is what it reads of the input. With groups that is only a part, and weights outside
	// a channel's own group are zero: see groups.go.
	words span
}

// newPanels lays out the weights that join in to so many outputs. reads is as in task.Filter.
func (s *stage) newPanels(p panels, in *task.View, outputs int, reads func(outputs span) span) *panels {
	p.width, p.outputs, p.unroll, p.wordChannels = s.NR*s.Lanes, outputs, 4, 1
	if in.DType.Size() < 4 {
		p.wordChannels = s.KR
	}
	if p.kernel[1] == 1 && s.ISA.Base() != asm.AVX512 { // whose tiles make a long enough loop
		p.unroll = 8
	}
	block := max(in.Block/p.wordChannels, 1)
	p.blockGroups = 1
	if block%p.unroll == 0 && block > 2*p.unroll && !p.loopsOverColumns() {
		p.blockGroups = block / p.unroll
	} else {
		p.unroll = task.RoundUp(p.unroll, block)
	}
	p.all = make([]panel, 0, task.CeilDiv(outputs, p.width))
	for first := 0; first < outputs; first += p.width {
		inputs := reads(span{From: first, To: min(first+p.width, outputs)})
		next := panel{offset: p.bytes, words: span{From: inputs.From / s.KR / block * block, To: task.CeilDiv(inputs.To, s.KR)}}
		next.bytes = p.correction(&next, 0)
		if p.corrected {
			next.bytes = p.correction(&next, p.kernel[0]*p.kernel[1])
		}
		p.all, p.bytes = append(p.all, next), p.bytes+next.bytes
	}
	return &p
}

// loopsOverColumns reports whether the kernel's columns are a loop, which takes the counter of that over a block's groups.
func (p *panels) loopsOverColumns() bool { return catalog.IsWide(task.Slide{Kernel: p.kernel[1]}) }

// readsAll is the reads of a GEMM with no groups.
func readsAll(inputs int) func(span) span { return func(span) span { return span{To: inputs} } }

// position returns the offset in a panel of the row for a word, counted from the panel's first, at a tap.
func (p *panels) position(of *panel, ky, kx, word int) int {
	words, group := of.words.Len(), word-word%p.unroll
	row := (ky*words+group)*p.kernel[1] + kx*min(p.unroll, words-group) + word - group
	if p.biased {
		row++
	}
	return row * p.width * 4
}

// correction returns the offset of the row that holds a tap's weights, summed, times the input's zero point.
func (p *panels) correction(of *panel, tap int) int {
	return p.position(of, p.kernel[0], 0, 0) + tap*p.width*4
}

// packFilter reserves and lays out some taps of a convolution's weights.
func (b *Builder) packFilter(s *stage, op task.Conv, taps [2][]int) (p *panels, offset int) {
	in := &s.In[0]
	p = s.newPanels(panels{
		kernel: [2]int{len(taps[0]), len(taps[1])},
		biased: true, corrected: in.Zero != 0,
	}, in, op.Outputs, op.Reads)
	if op.Groups > 1 {
		p.groupInputs, p.groupOutputs = op.Inputs/op.Groups, op.Outputs/op.Groups
	}
	layout := packerLayout{panels: p, taps: taps, group: s.KR, zero: in.Zero, split: s.KR == 2 && s.SumsIntegers() && s.ISA.Traits().ByLane}
	return p, b.reserveFilter(s, &op.Filter, &layout, p.bytes, func(dst []byte) {
		k := packer{layout, op}
		if s.KR == 1 && transposes(&k.Conv) && len(k.taps[0])*len(k.taps[1]) == k.Taps() && p.all[0].bytes <= math.MaxInt32 {
			k.packFloats(raw.Slice[float32](dst), b.newTransposer(s, &k.Conv))
			return
		}
		for i := range p.all {
			k.pack(dst[p.all[i].offset:], &p.all[i], span{From: i * p.width, To: min((i+1)*p.width, op.Outputs)})
		}
	})
}

type packer struct {
	packerLayout
	task.Conv
}

// packerLayout is all that packed weights depend on, beside their filter.
type packerLayout struct {
	*panels
	taps  [2][]int
	group int
	zero  int32
	// split puts the first halves of four pairs ahead of their second halves.
	split bool
}

// packFloats packs all the panels of a filter that a transposer can take.
func (k *packer) packFloats(dst []float32, t *transposer) {
	offsets := offsetsOf(&k.Conv, func(input, ky, kx int) int { return k.position(&k.all[0], ky, kx, input) })
	for i, outputs := range (span{To: k.Outputs}).Chunks(k.width) {
		panel := dst[k.all[i].offset/4:]
		t.transpose(panel, outputs, 0, offsets)
		for output := outputs.From; output < outputs.To; output++ {
			panel[output-outputs.From] = math.Float32frombits(k.BiasBits(output))
		}
	}
}

func (k *packer) pack(dst []byte, p *panel, outputs span) {
	words, floats := raw.Slice[uint32](dst), raw.Slice[uint32](k.Weights)
	step := inputStep(&k.Conv)
	rows := make([]int, p.words.Len())
	for output := outputs.From; output < outputs.To; output++ {
		words[output-outputs.From] = k.BiasBits(output)
	}
	for tap := range k.kernel[0] * k.kernel[1] {
		ky, kx := tap/k.kernel[1], tap%k.kernel[1]
		for word := range rows {
			rows[word] = k.position(p, ky, kx, word)
		}
		for output := outputs.From; output < outputs.To; output++ {
			lane, inputs := output-outputs.From, k.Reads(span{From: output, To: output + 1})
			first, skip := k.WeightAt(output, 0, k.taps[0][ky], k.taps[1][kx]), inputs.From-p.words.From*k.group
			if k.WeightType == formats.Float32 && k.group > 1 {
				for i := range inputs.Len() {
					weight := raw.ToBFloat16(math.Float32frombits(floats[first+i*step]))
					k.put(dst[rows[(skip+i)/k.group]:], lane, (skip+i)%k.group, int32(weight))
				}
				continue
			}
			if k.WeightType == formats.Float32 {
				for i, row := range rows[skip:][:inputs.Len()] {
					words[row/4+lane] = floats[first+i*step]
				}
				continue
			}
			sum, zero := int32(0), k.Zero(output)
			for i := range inputs.Len() {
				weight := k.Integer(first+i*step, zero)
				k.put(dst[rows[(skip+i)/k.group]:], lane, (skip+i)%k.group, weight)
				sum += weight
			}
			words[lane] -= uint32(sum * k.zero)
			if k.corrected {
				words[k.correction(p, tap)/4+lane] = uint32(sum * k.zero)
			}
		}
	}
}

// put stores one part of a lane's word in a row.
func (k *packer) put(row []byte, lane, part int, weight int32) {
	switch {
	case k.group == 4:
		row[4*lane+part] = byte(weight)
	case k.split:
		raw.Slice[int16](row)[lane/4*8+part*4+lane%4] = int16(weight)
	default:
		raw.Slice[int16](row)[2*lane+part] = int16(weight)
	}
}
