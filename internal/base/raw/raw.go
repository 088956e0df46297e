// Package raw reads and writes typed elements in byte buffers, in the machine's byte order.
package raw

import (
	"unsafe"
)

// Element is a Go type that a tensor can hold.
type Element interface {
	~float32 | ~float64 | ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~bool
}

// Slice views data as elements, without a copy.
func Slice[T Element](data []byte) []T {
	var zero T
	n := len(data) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

// Bytes views elements as bytes, without a copy.
func Bytes[T Element](elements []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(zero)))
}

// CacheLine is the alignment at which no vector straddles two lines.
const CacheLine = 64

// Aligned is [Make] for n bytes that start on a cache line.
func Aligned(n int) []byte {
	if n < CacheLine {
		return Bytes(make([]uint64, (n+7)/8))[:n]
	}
	data := Make[byte](n + CacheLine - 1)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) % CacheLine)
	return data[skip : skip+n : skip+n]
}
