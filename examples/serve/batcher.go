package main

import (
	"context"
	"errors"
	"image"
	"math"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/vision"
)

// batcher runs images in batches. A worker takes whatever is waiting when it comes free, so a lone
// request never waits for company, and batches grow with the load.
type batcher struct {
	session *layoutopt.Session
	// input is the port for one image of the largest size.
	input layoutopt.Port
	// heightAxis is 0 unless the height, and the width after it, are open. They are then kept to multiples of step.
	heightAxis, step int
	limit            int
	jobs             chan *job
}

type job struct {
	image   image.Image
	outputs map[string]output
	done    chan error
}

type output struct {
	Shape  []int     `json:"shape"`
	Values []float64 `json:"values"`
}

func newBatcher(ctx context.Context, m *layoutopt.Model, session *layoutopt.Session, limit, side, step int) (*batcher, error) {
	if len(m.Inputs()) != 1 || len(m.Inputs()[0].Shape) != 4 {
		return nil, errors.New("the model must have one input, which is a batch of images")
	}
	shape := m.Inputs()[0].Shape
	open, heightAxis := []int{1, 3, side, side}, 2
	if shape[3] == 1 || shape[3] == 3 { // channels last
		open[1], heightAxis = side, 1
	}
	if shape[heightAxis] >= 0 || shape[heightAxis+1] >= 0 {
		heightAxis = 0
	}
	for axis, extent := range shape {
		if extent < 0 {
			shape[axis] = open[axis]
		}
	}
	inputs, alone, err := session.Prepare(ctx, shape)
	if err != nil {
		return nil, err
	}
	if shape[0] != 1 {
		return nil, errors.New("the model's batch must be open, or 1")
	}
	// Batches need every output to have one row for each image.
	shape[0] = max(limit, 1)
	_, together, err := session.Prepare(ctx, shape)
	if err != nil || !slices.EqualFunc(alone, together, func(one, many layoutopt.Port) bool {
		return !many.Dynamic && len(many.Shape) > 0 && one.Shape[0] == 1 && many.Shape[0] == shape[0] && one.Shape[1:].Equal(many.Shape[1:])
	}) {
		shape[0] = 1
	}
	return &batcher{session: session, input: inputs[0], heightAxis: heightAxis, step: max(step, 1), limit: shape[0], jobs: make(chan *job)}, ctx.Err()
}

// infer returns an image's outputs. A job that a worker has taken runs to its end, since others share its run.
func (b *batcher) infer(ctx context.Context, img image.Image) (map[string]output, error) {
	j := &job{image: img, outputs: map[string]output{}, done: make(chan error, 1)}
	select {
	case b.jobs <- j:
		err := <-j.done
		return j.outputs, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// start starts the workers, and returns what ends them.
func (b *batcher) start(workers int) (stop func()) {
	var running sync.WaitGroup
	stopped := make(chan struct{})
	for range workers {
		running.Go(func() {
			for {
				select {
				case <-stopped:
					return
				case first := <-b.jobs:
					for _, batch := range b.bySize(b.gather(first)) {
						err := b.run(batch)
						for _, j := range batch {
							j.done <- err
						}
					}
				}
			}
		})
	}
	return func() {
		close(stopped)
		running.Wait()
	}
}

func (b *batcher) gather(first *job) []*job {
	batch := []*job{first}
	for len(batch) < b.limit {
		select {
		case j := <-b.jobs:
			batch = append(batch, j)
		default:
			return batch
		}
	}
	return batch
}

// shapeFor returns that of the input for an image. Where the model allows, it keeps the image's proportions.
func (b *batcher) shapeFor(img image.Image) (shape [4]int) {
	shape = [4]int(b.input.Shape)
	if b.heightAxis > 0 {
		size := img.Bounds().Size()
		steps := float64(shape[b.heightAxis]/b.step) / float64(max(size.X, size.Y, 1))
		for i, pixels := range []int{size.Y, size.X} {
			shape[b.heightAxis+i] = max(int(math.Round(float64(pixels)*steps)), 1) * b.step
		}
	}
	return shape
}

// bySize sorts jobs into batches of one size each.
func (b *batcher) bySize(jobs []*job) map[[4]int][]*job {
	batches := map[[4]int][]*job{}
	for _, j := range jobs {
		shape := b.shapeFor(j.image)
		batches[shape] = append(batches[shape], j)
	}
	return batches
}

func (b *batcher) run(batch []*job) error {
	t, one := b.input.Type, b.shapeFor(batch[0].image)
	t.Shape = append([]int{len(batch)}, one[1:]...)
	input := graph.NewTensor(t)
	for slot, j := range batch {
		if _, err := vision.Resize(input, slot, j.image, vision.Options{}); err != nil {
			return err
		}
	}
	outputs, err := b.session.RunNamed(context.Background(), map[string]*layoutopt.Tensor{b.input.Name: input})
	for name, all := range outputs {
		shape, values := all.Shape, all.Float64s()
		if len(batch) > 1 {
			shape[0] = 1
		}
		for slot, j := range batch {
			j.outputs[name] = output{shape, values[slot*shape.Size():][:shape.Size()]}
		}
	}
	return err
}
