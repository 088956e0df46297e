package codegen

import (
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
)

func TestEveryTaskTypeHasAGenerator(t *testing.T) {
	listed := catalog.TaskTypes()
	for _, op := range listed {
		if generators[op] == nil {
			t.Errorf("the catalog offers kernels for %v, which has no generator", op)
		}
	}
	if len(generators) != len(listed) {
		t.Errorf("%d generators for %d task types", len(generators), len(listed))
	}
}
