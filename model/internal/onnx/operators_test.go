package onnx

import (
	"os"
	"strings"
	"testing"
)

func TestManualListsEveryOperator(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/onnx.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range translators {
		if !strings.Contains(string(manual), "`"+strings.TrimPrefix(name, "com.microsoft.")+"`") {
			t.Errorf("docs/onnx.md does not list %s", name)
		}
	}
}
