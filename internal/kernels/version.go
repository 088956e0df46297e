// Package kernels tells one version of the kernels below it from another, so that times that were
// measured on one are not trusted for the next. A version is a digest of their source.
package kernels

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"strings"
	"sync"
)

var (
	//go:embed task cpu/asm cpu/catalog cpu/codegen cpu/portable cpu/recipe cpu/threadpool
	cpu embed.FS
	//go:embed gpu/*.go gpu/catalog gpu/codegen
	gpu embed.FS
)

// The versions of the CPU's kernels, and of the GPUs'.
var (
	CPUVersion = sync.OnceValue(func() string { return digest(cpu) })
	GPUVersion = sync.OnceValue(func() string { return digest(gpu) })
)

// digest leaves out tests, comments that have a line to themselves, and line endings.
func digest(source fs.FS) string {
	h := sha256.New()
	// Reading embedded files cannot fail.
	_ = fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata/") {
			return nil
		}
		text, _ := fs.ReadFile(source, path)
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSpace(line)
			if !strings.HasPrefix(line, "//") {
				h.Write([]byte(line))
			}
		}
		return nil
	})
	return hex.EncodeToString(h.Sum(nil)[:6])
}
