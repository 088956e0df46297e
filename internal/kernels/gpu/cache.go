package gpu

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// CacheVariable names the folder for compiled kernels, or is "off".
const CacheVariable = "LAYOUTOPT_KERNEL_CACHE"

const (
	cacheSuffix = ".kernels"
	// cacheLife is how long a file is kept after its last use.
	cacheLife = 30 * 24 * time.Hour
)

// A cache keeps values in files, each after its SHA-256. One that cannot be read or written only
// costs time, so its errors are dropped.
type cache struct {
	folder string // empty if the cache is off
	scope  [sha256.Size]byte
}

// newCache returns a cache whose keys mean nothing under any other scope.
func newCache(scope string) cache {
	folder := os.Getenv(CacheVariable)
	if home, err := os.UserCacheDir(); folder == "" && err == nil {
		folder = filepath.Join(home, "layoutopt", "kernels")
	}
	if folder == "off" {
		folder = ""
	}
	return cache{folder, sha256.Sum256([]byte(scope))}
}

func (c cache) path(key string) string {
	return filepath.Join(c.folder, fmt.Sprintf("%x%s", sha256.Sum256(append(c.scope[:], key...)), cacheSuffix))
}

// read returns nil for a file that was cut short or changed: drivers take a binary with no length.
func (c cache) read(key string) []byte {
	if c.folder == "" {
		return nil
	}
	data, err := os.ReadFile(c.path(key))
	if err != nil || len(data) <= sha256.Size {
		return nil
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now())
	value := data[sha256.Size:]
	if sum := sha256.Sum256(value); !bytes.HasPrefix(data, sum[:]) {
		return nil
	}
	return value
}

// write does not wait for the disk, as the checksum shows a file that did not reach it.
func (c cache) write(key string, value []byte) {
	if c.folder == "" || os.MkdirAll(c.folder, 0o700) != nil {
		return
	}
	draft, err := os.CreateTemp(c.folder, "draft*"+cacheSuffix)
	if err != nil {
		return
	}
	sum := sha256.Sum256(value)
	_, err = draft.Write(append(sum[:], value...))
	if errors.Join(err, draft.Close()) != nil || os.Rename(draft.Name(), c.path(key)) != nil {
		_ = os.Remove(draft.Name())
	}
}

func (c cache) dropStale() {
	entries, _ := os.ReadDir(c.folder)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasSuffix(entry.Name(), cacheSuffix) && time.Since(info.ModTime()) > cacheLife {
			_ = os.Remove(filepath.Join(c.folder, entry.Name()))
		}
	}
}
