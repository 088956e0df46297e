package gpu

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// maxBatch bounds the kernels of one compilation. Starting a compiler costs as much as a small
// kernel, so a few go together.
const maxBatch = 16

// A build is the code of a plan's kernels.
type build struct {
	code   map[string]Code // by kernel name
	loaded Resources
}

// buildKernels loads the kernels that are in the cache, and compiles the others side by side.
func buildKernels(d Driver, p *Plan) (*build, error) {
	b, c := &build{code: map[string]Code{}}, openBinaries(d.Compiler()+"\x00"+p.Prelude)
	cached := c.loader(func(binary []byte) Code { return b.load(d, binary) })
	var missing []Kernel
	for _, k := range p.Kernels {
		b.code[k.Name] = cached(k)
		if b.code[k.Name] == nil {
			missing = append(missing, k)
		}
	}
	if len(missing) == 0 {
		return b, nil
	}
	workers := runtime.GOMAXPROCS(0)
	batches := slices.Collect(slices.Chunk(missing, min(task.CeilDiv(len(missing), workers), maxBatch)))
	codes, errs, slots := make([]Code, len(batches)), make([]error, len(batches)), make(chan struct{}, workers)
	var compiling sync.WaitGroup
	for i, batch := range batches {
		slots <- struct{}{}
		compiling.Go(func() {
			defer func() { <-slots }()
			defer panics.Catch(&errs[i])
			var binary []byte
			codes[i], binary, errs[i] = d.Compile(p.Source(batch))
			if errs[i] == nil {
				c.store(batch, binary)
			}
		})
	}
	compiling.Wait()
	for i, batch := range batches {
		if errs[i] != nil {
			continue
		}
		b.loaded = append(b.loaded, codes[i].Close)
		for _, k := range batch {
			b.code[k.Name] = codes[i]
		}
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, errors.Join(err, b.loaded.Release())
	}
	return b, nil
}

// load returns nil if the driver refuses a binary. Compiling then either mends
// what was wrong, or meets it again and reports it.
func (b *build) load(d Driver, binary []byte) Code {
	code, err := d.Load(binary)
	if err != nil {
		return nil
	}
	b.loaded = append(b.loaded, code.Close)
	return code
}
