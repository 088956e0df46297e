package codegen

import (
	"reflect"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestTableCompletesTheCatalogue(t *testing.T) {
	offered := catalog.TaskTypes()
	for op, generated := range offered {
		// Only generated convolutions ask for a Pack.
		if k := table[op]; (k.generate != nil) != generated || (k.portable == nil) != (op == reflect.TypeFor[task.Pack]()) {
			t.Errorf("the entry of %v does not match the catalogue's", op)
		}
	}
	if len(table) != len(offered) {
		t.Errorf("the table has %d entries, and the catalogue's %d", len(table), len(offered))
	}
}
