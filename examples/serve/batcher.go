package main

import (
	"context"
	"errors"
	"image"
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
	// input is the port for one image.
	input layoutopt.Port
	limit int
	jobs  chan *job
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

func newBatcher(ctx context.Context, m *layoutopt.Model, session *layoutopt.Session, limit, side int) (*batcher, error) {
	if len(m.Inputs()) != 1 || len(m.Inputs()[0].Shape) != 4 {
		return nil, errors.New("the model must have one input, which is a batch of images")
	}
	shape := m.Inputs()[0].Shape
	open := []int{1, 3, side, side}
	if shape[3] == 1 || shape[3] == 3 { // channels last
		open[1] = side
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
	return &batcher{session: session, input: inputs[0], limit: shape[0], jobs: make(chan *job)}, ctx.Err()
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
					batch := b.gather(first)
					err := b.run(batch)
					for _, j := range batch {
						j.done <- err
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

func (b *batcher) run(batch []*job) error {
	t := b.input.Type
	t.Shape = append([]int{len(batch)}, t.Shape[1:]...)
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
