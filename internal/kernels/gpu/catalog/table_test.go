package catalog

import (
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestEveryEntryIsWhole(t *testing.T) {
	for op, e := range table {
		if e.fits == nil || e.candidates == nil || e.cost == nil {
			t.Errorf("the entry of %v lacks a column", op)
		}
	}
}

func TestWhatIsNotListedIsNotOffered(t *testing.T) {
	type unlisted struct{ task.Map }
	d, err := Describe(CUDA, "h100")
	if err != nil {
		t.Fatal(err)
	}
	x := task.Dense(formats.Float32, task.Index{1, 8, 2, 2}, formats.NHWC)
	known := task.Task{Op: task.Map{}, In: []task.View{x}, Out: x}
	k := d.Offers([]task.Task{known})[0].Kernel

	otherOp, otherReduction := known, known
	otherOp.Op, otherReduction.Op = unlisted{}, task.Reduce{Kind: "median"}
	for _, unknown := range []task.Task{otherOp, otherReduction} {
		if tasks := []task.Task{unknown}; len(d.Offers(tasks)) > 0 || k.Fits(Newest, tasks) {
			t.Errorf("%#v has kernels", unknown.Op)
		}
	}
	for dtype := formats.DType(0); dtype.Valid(); dtype++ {
		known.Out.DType = dtype
		if offered := len(d.Offers([]task.Task{known})) > 0; offered != (ElementTypes[dtype] != "") {
			t.Errorf("%v is offered: %t", dtype, offered)
		}
	}
	otherType := known
	otherType.Out.DType = 200
	if k.Fits(Newest, []task.Task{otherType}) {
		t.Error("a kernel writes an unknown element type")
	}
}
