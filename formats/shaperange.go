package formats

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// ExtentText returns an extent of a shape or of an operator as a number or, if it is open, as an expression
// such as floor((width+1)/2).
func ExtentText(e int) string { return extent.String(e) }

// ShapeRange holds the shapes whose every extent is from Min's to Max's. An axis that has -1 in both takes any.
type ShapeRange struct {
	Min, Max Shape
}

// ParseShapeRange reads extents and ranges of them, as in 1x3x32x32:640.
func ParseShapeRange(text string) (r ShapeRange, err error) {
	defer panics.Catch(&err)
	if strings.EqualFold(text, Shape{}.String()) {
		return ShapeRange{Shape{}, Shape{}}, nil
	}
	for word := range strings.SplitSeq(strings.ToLower(text), "x") {
		low, high, isRange := strings.Cut(word, ":")
		if !isRange {
			high = low
		}
		least, errLow := strconv.Atoi(low)
		most, errHigh := strconv.Atoi(high)
		if errLow != nil || errHigh != nil {
			return r, errors.New("want extents or ranges, as in 1x3x224x224 or 1x3x32x32:640")
		}
		r.Min, r.Max = append(r.Min, least), append(r.Max, most)
	}
	return r, r.Validate()
}

// Validate refuses ends that are no shapes, that differ in rank or that are out of order, and a range from 0.
func (r ShapeRange) Validate() (err error) {
	defer panics.Catch(&err)
	if len(r.Min) != len(r.Max) || r.Min.IsOpen() || r.Max.IsOpen() {
		return fmt.Errorf("a range needs two shapes of numbers, of one rank, not %v and %v", r.Min, r.Max)
	}
	if err := r.Max.Validate(); err != nil {
		return err
	}
	for axis, least := range r.Min {
		if least > r.Max[axis] || least < min(r.Max[axis], 1) {
			return fmt.Errorf("the range %d:%d must start at 1 or more, and end no lower", least, r.Max[axis])
		}
	}
	return nil
}

// Contains reports whether the shape is one of r's.
func (r ShapeRange) Contains(s Shape) bool {
	if len(s) != len(r.Min) || len(s) != len(r.Max) {
		return false
	}
	for axis, e := range s {
		if r.Max[axis] >= 0 && (e < r.Min[axis] || e > r.Max[axis]) {
			return false
		}
	}
	return true
}

// String returns r as in 1x3x32x32:640, with ? for an axis that takes any extent.
func (r ShapeRange) String() string {
	if len(r.Min) == 0 || len(r.Min) != len(r.Max) {
		return r.Min.String()
	}
	words := slices.Repeat([]string{"?"}, len(r.Min))
	for axis, least := range r.Min {
		if least != r.Max[axis] {
			words[axis] = fmt.Sprintf("%d:%d", least, r.Max[axis])
		} else if least >= 0 {
			words[axis] = strconv.Itoa(least)
		}
	}
	return strings.Join(words, "x")
}
