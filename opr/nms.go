package opr

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// NonMaxSuppression picks, for each image and class, the boxes that overlap no better one that
// was picked. Its inputs are float32 boxes, N x B x 4, and their scores, N x classes x B. A box is two
// opposite corners. The result is dynamic, with a row of int64 for each pick: its image, class and box.
// Rows are ordered by image, class and falling score, and of equal scores the earlier box comes first.
type NonMaxSuppression struct {
	// MaxPerClass is the most boxes that are picked for one image and class.
	MaxPerClass int
	// A box is dropped if its intersection over union with a better one is above MaxOverlap,
	// or if its score is not above MinScore.
	MaxOverlap, MinScore float32
	// AnyScore drops no box for its score, not even for -Inf or NaN, which comes last.
	AnyScore bool
	// Centered takes a box for its centre, and then its size.
	Centered bool
}

func init() { list(NonMaxSuppression{MaxPerClass: math.MaxInt32, MinScore: float32(math.Inf(-1))}) }

// Kind implements graph.Op.
func (NonMaxSuppression) Kind() string { return "NonMaxSuppression" }

// Infer implements graph.Op.
func (s NonMaxSuppression) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 2); err != nil {
		return nil, err
	}
	boxes, scores := in[0].Shape, in[1].Shape
	switch {
	case in[0].DType != formats.Float32 || len(boxes) != 3 || boxes[2] != 4:
		return nil, fmt.Errorf("the boxes are %v, want float32 NxBx4", in[0])
	case in[1].DType != formats.Float32 || len(scores) != 3 || scores[0] != boxes[0] || scores[2] != boxes[1]:
		return nil, fmt.Errorf("the scores are %v, want float32 %dxCx%d", in[1], boxes[0], boxes[1])
	case s.MaxPerClass < 0 || !(s.MaxOverlap >= 0 && s.MaxOverlap <= 1):
		return nil, fmt.Errorf("it cannot pick %d boxes with an overlap of %v: want at least 0, and from 0 to 1", s.MaxPerClass, s.MaxOverlap)
	}
	return dynamicIndices(0, 3), nil
}

// Layout implements graph.LayoutRule.
func (NonMaxSuppression) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// EvalDynamic implements graph.DynamicEvaluator.
func (s NonMaxSuppression) EvalDynamic(in []*graph.Tensor) ([]*graph.Tensor, error) {
	boxes, scores := graph.Elements[float32](in[0]), graph.Elements[float32](in[1])
	classes, count := in[1].Shape[1], in[1].Shape[2]
	type candidate struct {
		score float32
		box   int
	}
	var picks []int64
	var candidates []candidate
	var kept boxIndex
	for row := 0; row*count < len(scores); row++ {
		image := row / classes
		boxAt := func(i int) box { return s.box([4]float32(boxes[4*(image*count+i):])) }
		if row%classes == 0 {
			kept.divide(count, boxAt)
		}
		candidates = candidates[:0]
		kept.clear()
		for i, score := range scores[row*count:][:count] {
			if s.AnyScore || score > s.MinScore {
				candidates = append(candidates, candidate{score, i})
			}
		}
		slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.score, a.score), a.box-b.box) })
		for i := 0; i < len(candidates) && len(kept.boxes) < s.MaxPerClass; i++ {
			b := boxAt(candidates[i].box)
			if !kept.overlaps(b, s.MaxOverlap) {
				kept.add(b)
				picks = append(picks, int64(image), int64(row%classes), int64(candidates[i].box))
			}
		}
	}
	return []*graph.Tensor{graph.TensorOf(picks, len(picks)/3, 3)}, nil
}

func (s NonMaxSuppression) box(v [4]float32) box {
	b := box{top: min(v[0], v[2]), left: min(v[1], v[3]), bottom: max(v[0], v[2]), right: max(v[1], v[3])}
	if s.Centered {
		b = box{top: v[0] - v[2]/2, left: v[1] - v[3]/2, bottom: v[0] + v[2]/2, right: v[1] + v[3]/2}
	}
	b.area = (b.bottom - b.top) * (b.right - b.left)
	return b
}
