package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func Example() {
	main()
	// Output:
	// smooth       Blur      NCHW>HWNC16  gather  100 us
	// shrink       Pooling   HWNC16       vector   10 us
	// soften       Blur      HWNC16       vector   10 us
	// soften@NCHW  Relayout  HWNC16>NCHW  copy     20 us
	// scores       Softmax   NCHW         scalar   80 us
	// 220 us, against 560 us in NCHW; proven optimal: true
}

func TestLinksNoKernel(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("listing the packages takes the go command")
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "layoutopt/gopt\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	// The cost model reads the catalogs of kernels, which are data. All else below kernels makes or runs code.
	catalog := regexp.MustCompile(`internal/kernels/(task|kernelname|cpu/(catalog|recipe|asm|processor)|gpu/catalog)$`)
	code := regexp.MustCompile(`layoutopt/(internal/)?(kernels/|dispatch)`)
	for path := range strings.FieldsSeq(string(out)) {
		if code.MatchString(path) && !catalog.MatchString(path) {
			t.Errorf("the program links %s", path)
		}
	}
}
