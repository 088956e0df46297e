package catalog

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Algorithm is a family and a variant, as in depthwise-sum: the kernels that are trusted or left out together.
type Algorithm string

// Algorithm returns that of k on a task. Both halves of a pair that is one kernel count as the first.
func (k Kernel) Algorithm(t *task.Task) Algorithm {
	switch {
	case t.In[0].LineBuffer != 0:
		k.Family, k.Variant = Depthwise, Fused
	case k.Variant == Sum:
		k.Family = Depthwise
	}
	return Algorithm(string(k.Family) + string(k.Variant))
}

// usable reports whether k fits the tasks, and has not been left out.
func (p *Pricer) usable(k Kernel) bool {
	return (p.Without == "" || !slices.Contains(strings.Fields(p.Without), string(k.Algorithm(p.tasks[0].Task)))) && k.fits(p.Capability, p.tasks)
}
