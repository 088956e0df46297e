package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	transcripts = regexp.MustCompile("(?s)```console\n(.*?)```")
	// Predicted times and kernels' knobs move with the cost model, and the relayouts of a plan for the host with the machine.
	figures = regexp.MustCompile(`[+\d.]+ [num]s\b|[\d.]+(%|x\))|/avx2/\w+|\d+ node results`)
)

// TestTutorial runs the commands of each console block, which must print what it shows. "..." stands for any lines.
func TestTutorial(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"examples", "testdata"} {
		if err := os.CopyFS(filepath.Join(folder, name), os.DirFS("../../"+name)); err != nil {
			t.Fatal(err)
		}
	}
	plain := func(text string) string {
		return strings.Join(strings.Fields(figures.ReplaceAllString(text, "#")), " ")
	}
	for _, page := range []string{"README.md", "docs/tutorial.md", "docs/commands.md", "docs/costs.md"} {
		text, err := os.ReadFile("../../" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range transcripts.FindAllStringSubmatch(string(text), -1) {
			for _, step := range strings.Split(block[1], "$ layoutopt ")[1:] {
				arguments, shown, _ := strings.Cut(step, "\n")
				command := exec.CommandContext(t.Context(), "layoutopt", strings.Fields(arguments)...)
				command.Dir = folder
				got, err := command.Output()
				want := "^" + strings.ReplaceAll(regexp.QuoteMeta(plain(shown)), `\.\.\.`, ".*")
				if err != nil || !regexp.MustCompile(want).MatchString(plain(string(got))) {
					t.Errorf("%s: layoutopt %s: %v\n%s\nwant\n%s", page, arguments, err, got, shown)
				}
			}
		}
	}
}
