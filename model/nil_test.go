package model

import (
	"io"
	"path/filepath"
	"testing"
)

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	folder := t.TempDir()
	wantError(t, Save(filepath.Join(folder, "m.yaml"), nil), "the graph is nil")
	wantError(t, WriteYAML(io.Discard, nil), "the graph is nil")
	wantError(t, WriteYAML(nil, constantGraph(1)), "the writer is nil")
	_, err := OpenFS(nil, "m.yaml")
	wantError(t, err, "the file system is nil")

	var zero Model
	_, err = zero.Graph(Options{})
	wantError(t, err, "not read")
	if inputs := zero.Inputs(); inputs != nil {
		t.Errorf("the zero Model has the inputs %v", inputs)
	}
}
