package main

import "testing"

func TestParseBytes(t *testing.T) {
	const refused = 0
	for text, want := range map[string]int64{
		"4096": 4096, "512M": 512 << 20, "1.5GiB": 3 << 29, "2 kb": 2048, "1T": 1 << 40,
		"": refused, "0": refused, "-1G": refused, "G": refused, "NaN": refused, "1e30": refused, "1GM": refused,
	} {
		if got, err := parseBytes(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %d and error %v, want %d", text, got, err, want)
		}
	}
}

func TestParseShape(t *testing.T) {
	const refused = ""
	for text, want := range map[string]string{
		"x=1x3X8": "x 1x3x8", "a/b:0.c=d=2": "a/b:0.c=d 2",
		"1x3": " 1x3", "=1": refused, "x=": refused, "x=1,3": refused, "x=-1x3": refused, "x=1x1x1x1x1x1x1x1x1": refused,
	} {
		got := refused
		if name, shape, err := parseShape(text); err == nil {
			got = name + " " + shape.String()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
