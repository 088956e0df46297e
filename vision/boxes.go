package vision

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// Box is an upright rectangle, from its top left corner to its bottom right.
type Box struct{ X0, Y0, X1, Y1 float32 }

// BoxAround returns the box with that centre and size, which is how YOLO gives one.
func BoxAround(x, y, width, height float32) Box {
	return Box{x - width/2, y - height/2, x + width/2, y + height/2}
}

// Rectangle returns b rounded to whole pixels, for drawing or for [Options.Region].
func (b Box) Rectangle() image.Rectangle {
	round := func(v float32) int {
		if math.IsNaN(float64(v)) {
			return 0
		}
		return int(min(max(math.Round(float64(v)), -maxCoordinate), maxCoordinate))
	}
	return image.Rect(round(b.X0), round(b.Y0), round(b.X1), round(b.Y1))
}

func (b Box) area() float32 { return max(b.X1-b.X0, 0) * max(b.Y1-b.Y0, 0) }

// IoU returns the area of the two boxes' intersection over that of their union, or 0 if they do not overlap.
func (b Box) IoU(other Box) float32 {
	shared := Box{max(b.X0, other.X0), max(b.Y0, other.Y0), min(b.X1, other.X1), min(b.Y1, other.Y1)}.area()
	if !(shared > 0) {
		return 0
	}
	return shared / (b.area() + other.area() - shared)
}

// Detection is a box with the class that it is thought to hold.
type Detection struct {
	Box
	Score float32
	Class int
	// Index is the caller's own, such as the anchor that has the box's landmarks or mask.
	Index int
}

// NMS is greedy non-maximum suppression: it drops each detection whose IoU with a better one of
// its class, which was kept, is over maxIoU. To suppress across classes, give all the same one.
//
// It works in place and allocates nothing. The result is best first, with equals in their given
// order, and without the scores that are NaN.
func NMS(detections []Detection, maxIoU float32) []Detection {
	slices.SortStableFunc(detections, func(a, b Detection) int { return cmp.Compare(b.Score, a.Score) })
	kept := detections[:0]
	for _, d := range detections {
		suppresses := func(better Detection) bool { return better.Class == d.Class && better.IoU(d.Box) > maxIoU }
		if !math.IsNaN(float64(d.Score)) && !slices.ContainsFunc(kept, suppresses) {
			kept = append(kept, d)
		}
	}
	return kept
}

// TopK returns the indices of the k greatest scores, or of all if there are fewer, greatest first.
// Of equal scores the earlier comes first, and NaN is less than any number.
func TopK[T cmp.Ordered](scores []T, k int) []int {
	k = min(k, len(scores))
	if k <= 0 {
		return nil
	}
	// Candidates are cut back to the best k whenever there are twice as many, which takes n log k in all.
	best, bar := make([]int, 0, 2*k), -1
	cut := func() {
		slices.SortFunc(best, func(i, j int) int { return cmp.Or(cmp.Compare(scores[j], scores[i]), i-j) })
		best, bar = best[:k], best[k-1]
	}
	for i, score := range scores {
		if bar >= 0 && !cmp.Less(scores[bar], score) {
			continue
		}
		best = append(best, i)
		if len(best) == cap(best) {
			cut()
		}
	}
	cut()
	return best
}
