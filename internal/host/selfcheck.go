package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// checks holds, for each instruction set that the processor has, its check, which runs once.
var checks = sync.OnceValue(func() map[asm.ISA]func() error {
	all := map[asm.ISA]func() error{asm.Go: func() error { return nil }}
	for _, isa := range jit.Host() {
		if isa != asm.Go {
			all[isa] = sync.OnceValue(func() error { return selfCheck(isa, codegen.Options{}) })
		}
	}
	return all
})

// Check returns why an instruction set cannot be used here, if it cannot.
func Check(isa asm.ISA) error {
	if check, ok := checks()[isa]; ok {
		return check()
	}
	return errors.New("the processor lacks it")
}

// selfCheck runs a convolution in each of the instruction set's types on small whole numbers, whose results are exact.
func selfCheck(isa asm.ISA, o codegen.Options) error {
	const inputs, outputs, side = 4, 19, 3
	counting := func(t graph.Type, modulus int) *graph.Tensor {
		tensor := graph.NewTensor(t)
		for i := range t.Shape.Size() {
			raw.Set(t.DType, tensor.Data, i, float64(i%modulus))
		}
		return tensor
	}
	encodings := []graph.Encoding{{}, {DType: formats.Int8, Scale: 1, ZeroPoint: 3}}
	if isa.Traits().BFloat16 {
		encodings = append(encodings, graph.Encoding{DType: formats.BFloat16})
	}
	for _, e := range encodings {
		c := opr.Conv{Window: opr.Square(3, 1, 1), Groups: 1, Post: []opr.PostOp{{Mode: opr.ReLU}}}
		if e.IsQuantized() {
			c.Output, c.WeightScale = e, graph.TensorOf([]float32{0.5}, 1)
		}
		c.Weight = counting(graph.Type{Encoding: graph.Encoding{DType: c.Output.DType}, Shape: []int{outputs, inputs, 3, 3}}, 5)
		op, shape := opr.ConvBias{Conv: c}, []int{1, inputs, side, side}
		want := graph.NewTensor(graph.Type{Encoding: c.Output, Shape: []int{1, outputs, side, side}})
		if err := op.Eval([]*graph.Tensor{counting(graph.Type{Encoding: c.Output, Shape: shape}, 7)}, []*graph.Tensor{want}); err != nil {
			return err
		}
		got := graph.NewTensor(want.Type)
		if err := runAlone(op, counting(graph.Type{Encoding: e, Shape: shape}, 7), got, isa, o); err != nil {
			return err
		}
		if !slices.Equal(got.Float64s(), want.Float64s()) {
			return fmt.Errorf("it gave a wrong answer on %v", e.DType)
		}
	}
	return nil
}

// runAlone runs an operator of one input on its plainest kernel, or on AMX if it can.
func runAlone(op graph.Op, in, out *graph.Tensor, isa asm.ISA, o codegen.Options) error {
	operands := lower.Dense([]graph.Type{in.Type, out.Type}, codegen.FirstBuffer)
	tasks, _ := lower.Tasks(op, operands[:1], operands[1])
	o.Caches = catalog.Caches{L1: 1 << 15, L2: 1 << 18}
	var pipeline catalog.Pipeline
	choices := catalog.AppendDefaults(nil, &tasks[0], isa, catalog.Core{Caches: o.Caches})
	pipeline.Append(tasks[0], choices[max(slices.IndexFunc(choices, func(c catalog.Choice) bool { return c.Family == catalog.AMX }), 0)])
	b := codegen.NewBuilder(context.Background(), o)
	step := b.Add(b.Prepare(pipeline), codegen.AllImages)
	p, err := b.Finish()
	if err != nil {
		return err
	}
	buffers := append(make([][]byte, codegen.FirstBuffer), in.Data, out.Data)
	p.Attach(buffers, raw.Aligned(p.ScratchBytes()))
	return errors.Join(p.Run(step, 0, buffers, nil), p.Close())
}
