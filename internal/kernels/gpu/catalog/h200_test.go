package catalog

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

type measurement struct {
	row          string
	kernel       Kernel
	tasks        []task.Task
	microseconds float64
}

func measurements(t *testing.T) (all []measurement) {
	table, err := os.ReadFile("testdata/h200.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[2:] {
		var op, dtype, format, name string
		var n, c, side, stride int
		var copying float64
		m := measurement{row: row}
		if _, err := fmt.Sscan(row, &op, &dtype, &format, &n, &c, &side, &stride, &copying, &name, &m.microseconds); err != nil {
			t.Fatal(row, err)
		}
		if m.kernel, err = Parse(name); err != nil {
			t.Fatal(err)
		}
		ends := strings.Split(format, ">")
		x := task.Dense(m.kernel.DType, task.Index{n, c, side, side}, formats.Format(ends[0]))
		y := task.Dense(m.kernel.DType, task.Index{n, c, side / stride, side / stride}, formats.Format(ends[len(ends)-1]))
		m.tasks = []task.Task{task.Relayout(x, y)}
		if op == "Depthwise" {
			s := task.Slide{Kernel: 3, Stride: stride, Dilation: 1, Pad: 1}
			m.tasks[0].Op = task.Conv{Window: task.Window{s, s}, Filter: task.Filter{Groups: c, Inputs: c, Outputs: c, Narrow: true}}
			m.tasks[0].Post = []task.PostOp{{Func: "clip", Beta: 6}}
		}
		all = append(all, m)
	}
	return all
}

func TestTheH200IsDescribedAsMeasured(t *testing.T) {
	d, err := Describe(CUDA, "NVIDIA H200")
	if err != nil {
		t.Fatal(err)
	}
	all, squares := measurements(t), 0.0
	for _, m := range all {
		if !m.kernel.Fits(d.Capability, m.tasks) {
			t.Fatalf("%s: the kernel no longer fits", m.row)
		}
		miss := math.Log(d.Cost(m.kernel, m.tasks) / m.microseconds)
		if math.Abs(miss) > math.Log(2) {
			t.Errorf("%s: predicted %.2f times that", m.row, math.Exp(miss))
		}
		squares += miss * miss
	}
	typical := math.Exp(math.Sqrt(squares / float64(len(all))))
	t.Logf("%d times, off by a factor of %.3f (RMS)", len(all), typical)
	if len(all) < 270 || typical > 1.2 {
		t.Error("want 270 times, within a factor of 1.2")
	}
}
