package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writing returns a writer of text that then fails with err.
func writing(text string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, failed := io.WriteString(w, text)
		return errors.Join(failed, err)
	}
}

func wantOnly(t *testing.T, path, text string) {
	t.Helper()
	data, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if string(data) != text || len(entries) != 1 {
		t.Errorf("got %.20q among %d files, want %q alone", data, len(entries), text)
	}
}

func TestFailureKeepsTheEarlierFile(t *testing.T) {
	path, full := filepath.Join(t.TempDir(), "out"), errors.New("the disk is full")
	if err := Write(path, writing("first", nil)); err != nil {
		t.Fatal(err)
	}
	err := Write(path, writing(strings.Repeat("x", 1<<16), full))
	if !errors.Is(err, full) || !strings.Contains(err.Error(), path) {
		t.Errorf("got error %v", err)
	}
	wantOnly(t, path, "first")
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, link)); err != nil {
		t.Skip(err)
	}
	before, _ := os.Stat(target)
	if err := Write(link, writing("second", nil)); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, target, "second")
	if after, _ := os.Stat(target); after.Mode() != before.Mode() {
		t.Errorf("the mode went from %v to %v", before.Mode(), after.Mode())
	}
}

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	abandoned, err := NewDraft(path, writing("abandoned", nil))
	if err != nil {
		t.Fatal(err)
	}
	abandoned.release() // as when its process is killed
	err = Write(path, func(w io.Writer) error {
		return errors.Join(Write(path, writing("meanwhile", nil)), writing("last", nil)(w))
	})
	if err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "last")
}
