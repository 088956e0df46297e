package codegen

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Portable returns the plain Go kernel of a task, which needs no Builder.
func Portable(t task.Task) portable.Kernel { return table[reflect.TypeOf(t.Op)].portable(t) }
