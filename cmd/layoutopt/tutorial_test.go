//go:build unix

package main

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	fenced    = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	addresses = regexp.MustCompile(`localhost:\d+`)
	// Predicted times and kernels' knobs move with the cost model, and the relayouts of a plan for the host with the machine.
	figures = regexp.MustCompile(`[+\d.]+ [num]s\b|[\d.]+(%|x\))|/avx2/\w+|\d+ node results`)
)

// standIns holds our files for those that the tutorial's reader brings. Models and pictures are known by their contents.
var standIns = map[string]string{
	"mobilenet_v2.onnx": "testdata/colour.yaml", "photo.jpg": "testdata/green.png",
	"net.onnx": "testdata/named.onnx",
}

// TestTutorial follows the page as its reader would. The commands of a console block must print what it shows,
// where "..." stands for any lines. Those of an sh block must succeed or, if they name an address, serve there.
func TestTutorial(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"bash", "awk", "curl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	r := newReader(t)
	for _, block := range fenced.FindAllStringSubmatch(r.read("docs/tutorial.md"), -1) {
		language, text := block[1], block[2]
		switch language {
		case "console":
			r.follow(text)
		case "sh":
			r.run(text)
		case "go":
			r.write("main.go", text)
		case "yaml":
			r.write("npu.yaml", text)
		default:
			t.Errorf("nothing checks a block of %q", language)
		}
	}
}

// A reader works in a folder of its own, and has a free port for each that the page names.
type reader struct {
	*testing.T
	clone, folder string
	ports         map[string]string
}

func newReader(t *testing.T) *reader {
	clone, err := filepath.Abs("../..")
	r := &reader{t, clone, t.TempDir(), map[string]string{}}
	r.check(err)
	for _, name := range []string{"examples", "testdata"} {
		r.check(os.CopyFS(filepath.Join(r.folder, name), os.DirFS(filepath.Join(clone, name))))
	}
	for name, ours := range standIns {
		r.write(name, r.read(ours))
	}
	return r
}

func (r *reader) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *reader) read(name string) string {
	data, err := os.ReadFile(filepath.Join(r.clone, name))
	r.check(err)
	return string(data)
}

func (r *reader) write(name, text string) {
	r.check(os.WriteFile(filepath.Join(r.folder, name), []byte(text), 0o666))
}

func (r *reader) address(named string) string {
	if r.ports[named] == "" {
		listener, err := new(net.ListenConfig).Listen(r.Context(), "tcp", "127.0.0.1:0")
		r.check(err)
		r.ports[named] = listener.Addr().String()
		r.check(listener.Close())
	}
	return r.ports[named]
}

func (r *reader) shell(script string) *exec.Cmd {
	script = addresses.ReplaceAllStringFunc(strings.ReplaceAll(script, "/path/to/clone", `"$CLONE"`), r.address)
	command := exec.CommandContext(r.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	command.Dir, command.Env = r.folder, append(os.Environ(), "CLONE="+r.clone, "GOBIN="+r.folder, "no_proxy=*")
	if strings.HasPrefix(script, "go ") && strings.Contains(script, " ./") { // the clone's own packages
		command.Dir = r.clone
	}
	// A server is a grandchild, so the whole group is stopped.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

// run returns once the script has ended, or is serving.
func (r *reader) run(script string) {
	var printed bytes.Buffer
	var outcome error
	command, ended := r.shell(script), make(chan struct{})
	command.Stdout, command.Stderr = &printed, &printed
	r.check(command.Start())
	go func() { outcome = command.Wait(); close(ended) }()
	r.Cleanup(func() { <-ended })
	address := r.ports[addresses.FindString(script)]
	for {
		select {
		case <-ended:
			if outcome != nil || address != "" {
				r.Fatalf("%s: %v\n%s", script, outcome, &printed)
			}
			return
		case <-time.After(20 * time.Millisecond):
		}
		if address == "" {
			continue
		}
		if connection, err := new(net.Dialer).DialContext(r.Context(), "tcp", address); err == nil {
			r.check(connection.Close())
			return
		}
	}
}

func (r *reader) follow(transcript string) {
	plain := func(text string) string {
		return strings.Join(strings.Fields(figures.ReplaceAllString(text, "#")), " ")
	}
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		line, shown, _ := strings.Cut(step, "\n")
		got, err := r.shell(line).Output()
		want := "^" + strings.ReplaceAll(regexp.QuoteMeta(plain(shown)), `\.\.\.`, ".*")
		if err != nil || !regexp.MustCompile(want).MatchString(plain(string(got))) {
			r.Errorf("%s: %v\n%s\nwant\n%s", line, err, got, shown)
		}
	}
}

// TestTranscripts holds the other pages' console blocks to what they show.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	pages, err := filepath.Glob("../../docs/*.md")
	r.check(err)
	for _, page := range pages {
		name := "docs/" + filepath.Base(page)
		for _, block := range fenced.FindAllStringSubmatch(r.read(name), -1) {
			if block[1] == "console" && name != "docs/tutorial.md" {
				r.follow(block[2])
			}
		}
	}
}
