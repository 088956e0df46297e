package kernels

import (
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestVersionFollowsTheCodeAlone(t *testing.T) {
	of := func(code, test string) string {
		return digest(fstest.MapFS{"a/gemm.go": {Data: []byte(code)}, "a/gemm_test.go": {Data: []byte(test)}})
	}
	first := of("// Unrolled.\nconst unroll = 4\n", "a")
	if of("// Unrolled.\nconst unroll = 8\n", "a") == first {
		t.Error("other code has the same version")
	}
	if of("// Said better.\r\nconst unroll = 4\r\n", "b") != first {
		t.Error("a comment, a test or a line ending changed the version")
	}
}

func TestVersionsCoverTheGenerators(t *testing.T) {
	for path, source := range map[string]fs.FS{"cpu/codegen/microkernel.go": cpu, "cpu/asm/x86/encoder.go": cpu, "gpu/codegen/text/kernels/mma.cl": gpu} {
		if _, err := fs.Stat(source, path); err != nil {
			t.Error(err)
		}
	}
}
