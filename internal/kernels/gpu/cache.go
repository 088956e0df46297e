package gpu

import (
	"crypto/sha256"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/cache"
)

// CacheVariable names the folder for compiled kernels, or is "off".
const CacheVariable = "LAYOUTOPT_KERNEL_CACHE"

// binaries keeps compiled kernels on disk, as the go command keeps packages: each binary once, under
// every kernel that it holds. A cache that cannot be read or written only costs time, so its errors are dropped.
type binaries struct {
	disk *cache.Cache // nil if the cache is off
	// scope is all that a binary depends on but a kernel's text.
	scope string
}

func openBinaries(scope string) binaries {
	folder := os.Getenv(CacheVariable)
	if home, err := os.UserCacheDir(); folder == "" && err == nil {
		folder = filepath.Join(home, "layoutopt", "kernels")
	}
	if folder == "off" || os.MkdirAll(folder, 0o700) != nil {
		return binaries{}
	}
	disk, _ := cache.Open(folder)
	return binaries{disk, scope}
}

func (b binaries) key(k Kernel) cache.ActionID {
	return sha256.Sum256([]byte(b.scope + "\x00" + k.Text))
}

// loader returns a function that finds a kernel's code, or nil. It calls load once for each binary.
func (b binaries) loader(load func(binary []byte) Code) func(Kernel) Code {
	loaded := map[cache.OutputID]Code{}
	return func(k Kernel) Code {
		if b.disk == nil {
			return nil
		}
		entry, err := b.disk.Get(b.key(k))
		if code, ok := loaded[entry.OutputID]; ok || err != nil {
			return code
		}
		// GetBytes checks the digest, which matters since drivers take a binary with no length.
		if binary, _, err := b.disk.GetBytes(b.key(k)); err == nil {
			loaded[entry.OutputID] = load(binary)
		}
		return loaded[entry.OutputID]
	}
}

func (b binaries) store(kernels []Kernel, binary []byte) {
	if b.disk == nil || binary == nil {
		return
	}
	for _, k := range kernels {
		_ = b.disk.PutBytes(b.key(k), binary)
	}
	_ = b.disk.Trim()
}
