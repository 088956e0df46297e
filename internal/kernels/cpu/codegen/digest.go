package codegen

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// digest is a signature of whole values. It reads them by reflection, so that a field that
// is added to a stage or a packer cannot be left out.
type digest struct{ signature }

// functions counts those that have been met. Each makes its digest unlike any other.
var functions atomic.Int64

func (d *digest) sum() uint64 { return maphash.Bytes(digests.Seed, d.key) }

func (d *digest) noteWord(w uint64) { d.key = binary.AppendUvarint(d.key, w) }

// noteValue notes all of v but the elements of a task.Filter.
func (d *digest) noteValue(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		d.noteWord(uint64(v.Int()))
	case v.CanUint():
		d.noteWord(v.Uint())
	case v.CanFloat():
		d.noteWord(math.Float64bits(v.Float()))
	case kind == reflect.String:
		d.noteWord(maphash.String(digests.Seed, v.String()))
	case kind == reflect.Struct:
		filter := v.Type() == reflect.TypeFor[task.Filter]()
		for i := range v.NumField() { //nolint:modernize // Fields allocates a description of each
			if f := v.Field(i); !filter || f.Kind() != reflect.Slice && f.Kind() != reflect.Func {
				d.noteValue(f)
			}
		}
	case kind == reflect.Slice && isNumber(v.Type().Elem().Kind()):
		d.noteWord(maphash.Bytes(digests.Seed, unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))))
	case kind == reflect.Slice, kind == reflect.Array:
		d.note(v.Len())
		for i := range v.Len() {
			d.noteValue(v.Index(i))
		}
	case v.IsZero():
		d.note(0)
	case kind == reflect.Bool:
		d.note(1)
	case kind == reflect.Pointer, kind == reflect.Interface:
		d.note(1)
		d.noteWord(maphash.String(digests.Seed, v.Elem().Type().String()))
		d.noteValue(v.Elem())
	default:
		d.note(2)
		d.noteWord(uint64(functions.Add(1)))
	}
}

func isNumber(kind reflect.Kind) bool { return kind >= reflect.Int && kind <= reflect.Float64 }

// identity is what a stage and its inner stages have in common with those whose routines they can share.
type identity struct {
	// stage and assumptions are as they were when it was finished.
	stage       stage
	assumptions []bool
	// digests has that for fixed routines and that for open ones, once they are needed.
	digests [2]uint64
}

// digest sums up all that the stage's code can depend on, beyond its frames: not where its tensors lie,
// nor its weights but for what was assumed of them, nor how many images it has. An open routine
// must take all else of the shapes from its frame too.
func (id *identity) digest(open bool) uint64 {
	known := &id.digests[bit(open)]
	if *known != 0 {
		return *known
	}
	s, bare := &id.stage, id.stage
	bare.id, bare.number, bare.cycles, bare.emit, bare.recipes, bare.identity = 0, 0, 0, nil, nil, nil
	bare.Task = s.Change(0, func(v *task.View) {
		v.Buffer, v.Offset, v.LineBuffer = min(v.Buffer, FirstBuffer), 0, min(max(v.LineBuffer, -1), 1)
		if s.Divisible(axisN) {
			v.Shape[axisN] = 0
		}
		if open {
			v.Shape, v.Strides = index{}, index{}
		}
	})
	if open {
		bare.Op = withoutExtents(s.Op)
	}
	d := digest{signature{make([]byte, 0, 1<<10)}}
	d.note(bit(open))
	d.noteValue(reflect.ValueOf(&bare))
	d.noteValue(reflect.ValueOf(id.assumptions))
	*known = d.sum()
	return *known
}

// withoutExtents returns what an open routine may read of an Op.
func withoutExtents(op task.Op) task.Op {
	switch op := op.(type) {
	case task.Pool:
		return task.Pool{Window: op.Window, Max: op.Max}
	case task.Reduce:
		op.Factor = 0
		return op
	case task.Resize:
		return task.Resize{}
	case task.Copy:
		return task.Copy{Fill: op.Fill}
	}
	return op
}

// routineKey returns the digest of the routine for a stage's frame.
func (s *stage) routineKey(f *frame) uint64 {
	d := digest{f.signature}
	d.noteWord(s.identity.digest(f.open != nil))
	d.note(s.id - s.identity.stage.id)
	return d.sum()
}

// filterKey returns the digest of a stage's filter, given that of its weights, packed as the value packing describes.
func (s *stage) filterKey(f *task.Filter, weights uint64, packing any) uint64 {
	var d digest
	d.noteValue(reflect.ValueOf([]any{s.ISA, s.Lanes, s.KR, s.In[0].DType, s.In[0].Zero, f, weights, f.Bias, packing}))
	d.note(f.WeightAt(0, 1, 0, 0), f.WeightAt(0, 0, 1, 0), f.WeightAt(0, 0, 0, 1))
	for output := range f.Outputs {
		d.note(f.WeightAt(output, 0, 0, 0))
		if f.Zero != nil {
			d.note(int(f.Zero(output)))
		}
	}
	return d.sum()
}
