package gpu

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// watchIndices has the indices of a warp checked on the host, as a kernel cannot fail.
// The kernel reads zeros for one that is out of range.
func (s *Command) watchIndices(v *task.View, images int) error {
	if v.Data != nil {
		return checkIndices(v.Data[v.Offset:][:v.Span()], images)
	}
	s.Copy, s.images = Copy{Direction: Download, From: v.Offset, Bytes: v.Span()}, images
	return nil
}

func checkIndices(data []byte, images int) error {
	for word := range slices.Chunk(data, 4) {
		i := int32(binary.NativeEndian.Uint32(word))
		if i < 0 || int(i) >= images {
			return fmt.Errorf("index %d is outside the batch of %d images", i, images)
		}
	}
	return nil
}
