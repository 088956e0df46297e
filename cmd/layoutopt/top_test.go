package main

import (
	"slices"
	"testing"
)

func TestClassNames(t *testing.T) {
	for _, text := range []string{
		`{0: 'cat', 1: "potter's wheel", 2: 'no'}`, `{"2": "no", "0": "cat", "1": "potter's wheel"}`, `['cat', "potter's wheel", 'no']`,
		"cat, potter's wheel,no", "cat\r\npotter's wheel\r\nno\r\n",
	} {
		got := classNames(map[string]string{"author": "someone", "labels": text})
		if !slices.Equal(got, []string{"cat", "potter's wheel", "no"}) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
