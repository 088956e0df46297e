// Package codegen specializes the GPU kernel text for a task, and packs its weights.
//
// One text serves CUDA and OpenCL, but for the tensor cores' own. A program is a prelude for one of them, the helpers in text/,
// and its kernels. A file in text/kernels/ is the body of a kernel. What is put ahead of it declares
// the task: views and slides as constant structs, sizes as enumerators, and a few macros. Where
// tensors lie is left to arguments, so layers of one shape share one kernel.
package codegen

import (
	"embed"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

//go:embed text
var files embed.FS

func text(name string) string {
	data, err := files.ReadFile("text/" + name + ".cl")
	if err != nil {
		panic(err) // every name is a constant of this package
	}
	return string(data)
}

// Prelude returns what a program's kernels need ahead of them. overlap says that a launch may start
// before the one ahead of it has finished.
func Prelude(api catalog.API, overlap bool) string {
	var prelude strings.Builder
	fmt.Fprintf(&prelude, "#define THREADS %d\n#define MAX_LANES %d\n#define OVERLAP %t\n", catalog.Threads, catalog.AccessBytes, overlap)
	for _, name := range []string{string(api), "view", "post", "window", "accumulate", "splitk", "border"} {
		prelude.WriteString(text(name))
	}
	if api == catalog.CUDA {
		prelude.WriteString(text("tensorcore"))
	}
	return prelude.String()
}

// Grid is the size of a launch: its work-groups, the threads of each, and their dynamic shared memory.
type Grid struct{ Groups, Threads, SharedBytes int }

// Launch is one run of a kernel.
//
// The kernel's arguments are the arena for writing, the arena for reading, Image if there is one, and
// for each of Operands its buffer if it has Data, and its offset in bytes, as 64 bits.
type Launch struct {
	// Text is the kernel from its parameters on: what follows its name.
	Text string
	Grid
	Operands []task.View
	Image    *Image
	// spareRegisters lets the CUDA compiler take all the registers that it wants. It would otherwise
	// spill a few to fit in one more work-group.
	spareRegisters bool
}

// Source returns the kernel as a function of that name.
func (l *Launch) Source(name string) string {
	bounds := fmt.Sprint(l.Threads)
	if l.spareRegisters {
		bounds += ", 1" // the fewest groups that must be resident
	}
	return fmt.Sprintf("\nKERNEL(%s) void %s%s", bounds, name, l.Text)
}

// Image is a two-dimensional OpenCL image, four floats to a texel.
type Image struct {
	DType         formats.DType
	Width, Height int
	Data          []byte
}
