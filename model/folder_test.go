package model

import (
	"testing"
	"testing/fstest"
	"time"
)

func TestChangedWeightsAreRefused(t *testing.T) {
	in := fsFolder{fstest.MapFS{"w": {Data: []byte("abcd")}}, "m"}
	found := must(in.Stat("w"))
	for _, changed := range []*fstest.MapFile{{Data: []byte("abcdefgh")}, {Data: []byte("efgh"), ModTime: time.Unix(1, 0)}} {
		_, err := readWeights(fsFolder{fstest.MapFS{"w": changed}, "m"}, "w", found)
		wantError(t, err, "has changed since the model was loaded")
	}
}
