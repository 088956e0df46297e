package gpu

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
)

// CacheVariable names the folder for compiled kernels, or is "off".
const CacheVariable = "LAYOUTOPT_KERNEL_CACHE"

const (
	cacheSuffix = ".kernels"
	// cacheLife is how long a file is kept after its last use.
	cacheLife = 30 * 24 * time.Hour
)

// A cacheEntry is the path of a file that holds a binary after its SHA-256, or empty if there is no cache.
type cacheEntry string

func cacheEntryFor(compiler, source string) cacheEntry {
	folder := os.Getenv(CacheVariable)
	if home, err := os.UserCacheDir(); folder == "" && err == nil {
		folder = filepath.Join(home, "layoutopt", "kernels")
	}
	if folder == "" || folder == "off" {
		return ""
	}
	return cacheEntry(filepath.Join(folder, fmt.Sprintf("%x%s", sha256.Sum256([]byte(compiler+"\x00"+source)), cacheSuffix)))
}

// read trusts no file that was cut short or changed: drivers take a binary with no length.
func (e cacheEntry) read() ([]byte, bool) {
	data, err := os.ReadFile(string(e))
	if err != nil || len(data) <= sha256.Size {
		return nil, false
	}
	_ = os.Chtimes(string(e), time.Time{}, time.Now()) // a read-only cache still serves
	binary := data[sha256.Size:]
	sum := sha256.Sum256(binary)
	return binary, bytes.HasPrefix(data, sum[:])
}

func (e cacheEntry) write(binary []byte) error {
	if e == "" {
		return nil
	}
	folder := filepath.Dir(string(e))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	sum := sha256.Sum256(binary)
	err := atomicfile.Write(string(e), func(w io.Writer) error {
		_, err := w.Write(append(sum[:], binary...))
		return err
	})
	return errors.Join(err, dropStale(folder))
}

func dropStale(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		info, unreadable := entry.Info()
		if unreadable == nil && strings.HasSuffix(entry.Name(), cacheSuffix) && time.Since(info.ModTime()) > cacheLife {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}
