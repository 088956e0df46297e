package opr_test

import (
	"bytes"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/opr"
)

func TestEveryOperatorIsListedAndInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/model-format.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed, declared []string
	for _, op := range opr.All() {
		listed = append(listed, reflect.TypeOf(op).Name())
		if !bytes.Contains(manual, []byte("`"+op.Kind()+"`")) {
			t.Errorf("docs/model-format.md does not list %s", op.Kind())
		}
	}
	files, _ := fs.Glob(os.DirFS("."), "*.go")
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(\w+)\) Kind\(\) string`).FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	slices.Sort(declared)
	slices.Sort(listed)
	if !slices.Equal(listed, declared) {
		t.Errorf("the list has %v, want %v", listed, declared)
	}
}
