package atomicfile

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

// hiddenPrefix starts the names of path's hidden files. It holds a hash, as the name itself may leave no room.
func hiddenPrefix(path string) string {
	return fmt.Sprintf(".layoutopt-%.6x-", sha256.Sum256([]byte(filepath.Base(path))))
}

// Hidden returns a new name for a hidden file beside path, which Sweep knows for one of path's.
func Hidden(path, extension string) string {
	return filepath.Join(filepath.Dir(path), hiddenPrefix(path)+rand.Text()+extension)
}

// Sweep removes the hidden files of path with that extension, except those of a live Draft.
// They are what a process leaves when it is killed.
func Sweep(path, extension string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // a folder that cannot be listed can still be written to
	prefix := hiddenPrefix(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !strings.HasSuffix(entry.Name(), extension) {
			continue
		}
		name := filepath.Join(filepath.Dir(path), entry.Name())
		release, taken := hold(name)
		if !taken {
			_ = os.Remove(name)
			release()
		}
	}
}

// hold marks a file as in use until release is called or the process ends, unless another has taken it.
func hold(name string) (release func(), taken bool) {
	if runtime.GOOS == "windows" { // where a lock would bar writing, and an open file cannot be removed anyway
		return func() {}, false
	}
	lock := flock.New(name, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	return func() { _ = lock.Close() }, err == nil && !locked
}
