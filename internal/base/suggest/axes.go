package suggest

import "fmt"

// Axes returns the end of the message for an array whose shape does not fit an input:
// how to rearrange it so that it does, or nothing.
func Axes[Shape ~[]int](s Shape, fits func(Shape) bool) string {
	const wrongOrder = ": the axis order is wrong (channels %s, where the model takes them %s); %stranspose by %s"
	first := ""
	if len(s) == 3 && !fits(s) {
		s = append(Shape{1}, s...)
		if fits(s) {
			return ": add a batch axis in front"
		}
		first = "add a batch axis in front, and "
	}
	switch {
	case len(s) != 4 || fits(s):
	case fits(Shape{s[0], s[3], s[1], s[2]}):
		return fmt.Sprintf(wrongOrder, "last", "first", first, "0,3,1,2")
	case fits(Shape{s[0], s[2], s[3], s[1]}):
		return fmt.Sprintf(wrongOrder, "first", "last", first, "0,2,3,1")
	}
	return ""
}
