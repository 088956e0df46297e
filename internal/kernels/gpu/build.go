package gpu

import (
	"crypto/sha256"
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
// The cache holds each binary under its hash, and that hash under each of its kernels, so a kernel
// is found again whatever program it was compiled with.
func buildKernels(d Driver, p *Plan) (*build, error) {
	b, c := &build{code: map[string]Code{}}, newCache(d.Compiler()+"\x00"+p.Prelude)
	missing := b.loadCached(d, c, p.Kernels)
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
			if errs[i] == nil && binary != nil {
				c.store(batch, binary)
			}
		})
	}
	compiling.Wait()
	c.dropStale()
	var failure error
	for i, batch := range batches {
		if errs[i] != nil {
			failure = errs[i]
			continue
		}
		b.loaded = append(b.loaded, codes[i].Close)
		for _, k := range batch {
			b.code[k.Name] = codes[i]
		}
	}
	if failure != nil {
		return nil, errors.Join(failure, b.loaded.Release())
	}
	return b, nil
}

// loadCached returns the kernels that are still to be compiled.
func (b *build) loadCached(d Driver, c cache, kernels []Kernel) (missing []Kernel) {
	byHash := map[string]Code{"": nil}
	for _, k := range kernels {
		hash := string(c.read(k.Text))
		code, tried := byHash[hash]
		if !tried {
			code = b.load(d, c.read(hash))
			byHash[hash] = code
		}
		if code == nil {
			missing = append(missing, k)
		} else {
			b.code[k.Name] = code
		}
	}
	return missing
}

// load returns nil if there is no binary, or the driver refuses it. Compiling then either mends
// what was wrong, or meets it again and reports it.
func (b *build) load(d Driver, binary []byte) Code {
	if binary == nil {
		return nil
	}
	code, err := d.Load(binary)
	if err != nil {
		return nil
	}
	b.loaded = append(b.loaded, code.Close)
	return code
}

func (c cache) store(kernels []Kernel, binary []byte) {
	hash := sha256.Sum256(binary)
	c.write(string(hash[:]), binary)
	for _, k := range kernels {
		c.write(k.Text, hash[:])
	}
}
