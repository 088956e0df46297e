package task

// Slide is how a window moves along one axis.
type Slide struct {
	Kernel, Stride, Dilation int
	// Pad is what comes before the input, or what is cropped from a transposed output. It may be negative.
	Pad int
	// Transposed makes the window scatter each input over the outputs.
	Transposed bool
}

// Window holds the slides along H and W.
type Window [2]Slide

// Point is the window of one tap that skips nothing.
var Point = Window{{1, 1, 1, 0, false}, {1, 1, 1, 0, false}}

// Taps returns the number of taps in the window.
func (w Window) Taps() int { return w[0].Kernel * w[1].Kernel }

func (w Window) window() Window { return w }

// reach returns the part of in that lies under the windows of a box of outputs.
func (w Window) reach(depth Slide, in *View, b Box) Box {
	return Box{depth.slicesUnder(in, b[N]), b[C], w[0].Reach(b[H]).Within(in.Shape[H]), w[1].Reach(b[W]).Within(in.Shape[W])}
}

// shifted returns the window as seen from the first index of a box of outputs, and of one of inputs.
func (w Window) shifted(out, in Box) Window {
	return Window{w[0].shifted(out[H].From, in[H].From), w[1].shifted(out[W].From, in[W].From)}
}

// Tap returns the input index, perhaps in the padding, that tap k brings to an output.
// It returns false if a transposed window has only an inserted zero there.
func (s Slide) Tap(output, k int) (int, bool) {
	if !s.Transposed {
		return output*s.Stride - s.Pad + k*s.Dilation, true
	}
	at := output + s.Pad - k*s.Dilation
	return at / s.Stride, at%s.Stride == 0
}

// Reach returns the input indices, perhaps in the padding, that a span of outputs reads.
func (s Slide) Reach(outputs Span) Span {
	extent := (s.Kernel - 1) * s.Dilation
	if !s.Transposed {
		return Span{outputs.From*s.Stride - s.Pad, (outputs.To-1)*s.Stride - s.Pad + extent + 1}
	}
	return Span{CeilDiv(outputs.From+s.Pad-extent, s.Stride), floorDiv(outputs.To-1+s.Pad, s.Stride) + 1}
}

// mostInputs returns the most that so many consecutive outputs read, were the input endless.
func (s Slide) mostInputs(outputs int) int {
	if s.Transposed {
		return (outputs-1+(s.Kernel-1)*s.Dilation)/s.Stride + 1
	}
	return s.Reach(Span{To: outputs}).Len()
}

// Within returns the taps of one output that fall in a span of the input, counting inserted zeros.
func (s Slide) Within(output int, inputs Span) Span {
	if s.Transposed {
		at := output + s.Pad
		return Span{floorDiv(at-inputs.To*s.Stride, s.Dilation) + 1, floorDiv(at-inputs.From*s.Stride, s.Dilation) + 1}.Within(s.Kernel)
	}
	at := output*s.Stride - s.Pad
	return Span{CeilDiv(inputs.From-at, s.Dilation), CeilDiv(inputs.To-at, s.Dilation)}.Within(s.Kernel)
}

// Period returns the number of outputs after which the pattern of taps repeats.
func (s Slide) Period() int {
	if s.Transposed {
		return s.Stride
	}
	return 1
}

// shifted returns the slide as seen from that first output and first input.
func (s Slide) shifted(output, input int) Slide {
	if s.Transposed {
		s.Pad += output - input*s.Stride
	} else if s.Stride > 0 {
		s.Pad += input - output*s.Stride
	}
	return s
}

// Phase describes the outputs phase, phase+Stride, ... of a transposed slide as an ordinary
// one, which meets no inserted zero. Its tap j is taps[j] of the original. It may have none.
func (s Slide) Phase(phase int) (ordinary Slide, taps []int) {
	var inputs []int
	for k := s.Kernel - 1; k >= 0; k-- {
		if input, ok := s.Tap(phase, k); ok {
			taps, inputs = append(taps, k), append(inputs, input)
		}
	}
	ordinary = Slide{Kernel: len(taps), Stride: 1, Dilation: 1}
	if len(taps) > 0 {
		ordinary.Pad = -inputs[0]
	}
	if len(taps) > 1 {
		ordinary.Dilation = inputs[1] - inputs[0]
	}
	return ordinary, taps
}
