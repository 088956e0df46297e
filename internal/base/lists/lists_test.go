package lists

import (
	"slices"
	"strconv"
	"testing"
)

func TestResultsKeepOrder(t *testing.T) {
	names := Map(Count(3), strconv.Itoa)
	picked := Pick(names, []int{2, 0, 2})
	got := Lookup(map[string]int{"0": 7, "2": 9}, picked)
	if !slices.Equal(got, []int{9, 7, 9}) {
		t.Errorf("got %v from %q", got, picked)
	}
}

// JSON tells an empty list from null, and a shape of no axes from an open one.
func TestEmptyResultIsNotNil(t *testing.T) {
	if Map(nil, strconv.Itoa) == nil {
		t.Error("got nil")
	}
}
