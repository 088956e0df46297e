package codegen

import (
	"hash/maphash"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// digest sums up whole values. It finds their fields by reflection, so that one that is added to a
// stage or a packer cannot be left out, but only once for each type, since every binding takes many.
type digest struct{ bytes []byte }

func (d *digest) sum() uint64 { return maphash.Bytes(digests.Seed, d.bytes) }

func (d *digest) noteMemory(p unsafe.Pointer, size uintptr) {
	if size > 256 {
		d.noteWord(maphash.Bytes(digests.Seed, unsafe.Slice((*byte)(p), size)))
	} else {
		d.bytes = append(d.bytes, unsafe.Slice((*byte)(p), size)...)
	}
}

func (d *digest) noteWord(w uint64) {
	d.bytes = append(d.bytes, (*[8]byte)(unsafe.Pointer(&w))[:]...)
}

// A field is part of a type's memory: a run of numbers, or else one value that refers to more.
type field struct {
	offset, size uintptr
	// refers is nil for numbers, and target is what a slice or a pointer refers to.
	refers reflect.Type
	kind   reflect.Kind
	target *memoryLayout
}

type memoryLayout struct {
	fields []field
	size   uintptr
	name   uint64
}

var memoryLayouts sync.Map // by reflect.Type

// layoutOf leaves out padding, and the elements of a task.Filter. The type must not refer to itself but through an interface.
func layoutOf(t reflect.Type) *memoryLayout {
	if known, ok := memoryLayouts.Load(t); ok {
		return known.(*memoryLayout)
	}
	l := &memoryLayout{size: t.Size(), name: maphash.String(digests.Seed, t.String())}
	l.add(t, 0)
	memoryLayouts.Store(t, l)
	return l
}

func (l *memoryLayout) add(t reflect.Type, offset uintptr) {
	kind, last := t.Kind(), len(l.fields)-1
	switch {
	case kind == reflect.Struct:
		for f := range t.Fields() {
			elements := t == reflect.TypeFor[task.Filter]() && (f.Type.Kind() == reflect.Slice || f.Type.Kind() == reflect.Func)
			if !elements && f.Tag.Get("digest") != "-" {
				l.add(f.Type, offset+f.Offset)
			}
		}
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			l.add(t.Elem(), offset+i*t.Elem().Size())
		}
	case kind == reflect.Slice, kind == reflect.Pointer:
		l.fields = append(l.fields, field{offset, t.Size(), t, kind, layoutOf(t.Elem())})
	case kind > reflect.Float64:
		l.fields = append(l.fields, field{offset, t.Size(), t, kind, nil})
	case last >= 0 && l.fields[last].refers == nil && l.fields[last].offset+l.fields[last].size == offset:
		l.fields[last].size += t.Size()
	default:
		l.fields = append(l.fields, field{offset: offset, size: t.Size()})
	}
}

// functions counts those that have been met. Each makes its digest unlike any other.
var functions atomic.Uint64

func noteValue[T any](d *digest, v *T) { d.noteAt(unsafe.Pointer(v), layoutOf(reflect.TypeFor[T]())) }

func (d *digest) noteAt(value unsafe.Pointer, l *memoryLayout) {
	for i := range l.fields {
		f := &l.fields[i]
		p := unsafe.Add(value, f.offset)
		switch {
		case f.refers == nil:
			d.noteMemory(p, f.size)
		case f.kind == reflect.String:
			d.bytes = append(append(d.bytes, *(*string)(p)...), 0)
		case f.kind == reflect.Slice:
			d.noteElements(unsafe.Pointer(unsafe.SliceData(*(*[]byte)(p))), uintptr(len(*(*[]byte)(p))), f.target)
		case *(*unsafe.Pointer)(p) == nil:
			d.bytes = append(d.bytes, 0)
		case f.kind == reflect.Pointer:
			d.noteElements(*(*unsafe.Pointer)(p), 1, f.target)
		case f.kind == reflect.Interface:
			d.noteDynamic(reflect.NewAt(f.refers, p).Elem().Elem().Type(), &(*[2]unsafe.Pointer)(p)[1])
		default:
			d.noteWord(functions.Add(1)<<8 | 1)
		}
	}
}

func (d *digest) noteElements(first unsafe.Pointer, count uintptr, l *memoryLayout) {
	d.noteWord(uint64(count)<<8 | 1)
	if len(l.fields) == 1 && l.fields[0].refers == nil && l.fields[0].size == l.size {
		d.noteMemory(first, count*l.size)
		return
	}
	for i := range count {
		d.noteAt(unsafe.Add(first, i*l.size), l)
	}
}

// noteDynamic notes what an interface holds. Its second word points to that, unless that is itself one pointer.
func (d *digest) noteDynamic(t reflect.Type, word *unsafe.Pointer) {
	l := layoutOf(t)
	d.noteWord(l.name | 1)
	if l.size == unsafe.Sizeof(word) && len(l.fields) == 1 && l.fields[0].refers != nil {
		d.noteAt(unsafe.Pointer(word), l)
	} else {
		d.noteAt(*word, l)
	}
}
