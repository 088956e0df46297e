package codegen

import (
	"reflect"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestTableCompletesTheCatalogue(t *testing.T) {
	offered := map[catalog.Family]bool{}
	for op, generated := range catalog.Families {
		if (portableKernels[op] == nil) != (op == reflect.TypeFor[task.Pack]()) {
			t.Errorf("%v has no portable kernel", op)
		}
		for _, family := range generated {
			offered[family] = true
			if generators[family] == nil {
				t.Errorf("%s has no generator", family)
			}
		}
	}
	if len(generators) != len(offered) {
		t.Errorf("there are %d generators for %d families", len(generators), len(offered))
	}
}
