package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/npy"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"layoutopt": main}) }

func TestScripts(t *testing.T) {
	host, err := dispatch.Host(graph.CPU, "")
	if err != nil {
		t.Fatal(err)
	}
	foreign := profiles.ARM
	if host.Target == foreign {
		foreign = profiles.X86
	}
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", root)
			env.Setenv("FOREIGN", string(foreign))
			env.Setenv("HOME", env.WorkDir)
			return os.CopyFS(env.WorkDir, os.DirFS(filepath.Join(root, "testdata")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fails": scriptFails, "fields": scriptFields, "mknpz": scriptMakeNPZ, "mknpy": scriptMakeHeader, "catnpz": scriptCatNPZ, "unzip": scriptUnzip,
		},
	})
}

// scriptFails is "fails STATUS ARG...": layoutopt must exit so, with one line on standard error alone.
func scriptFails(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("layoutopt", args[1:]...); fmt.Sprint(err) != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	if message := ts.ReadFile("stderr"); strings.Count(message, "\n") != 1 || ts.ReadFile("stdout") != "" {
		ts.Fatalf("want one line on standard error, and no other output")
	}
}

// scriptFields is "fields KEY...": standard output must be a JSON object with those keys.
// A key such as nodes.name must be in every entry of that list.
func scriptFields(ts *testscript.TestScript, _ bool, keys []string) {
	var object map[string]json.RawMessage
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &object))
	for _, key := range keys {
		objects := []map[string]json.RawMessage{object}
		if list, inner, nested := strings.Cut(key, "."); nested {
			objects, key = nil, inner
			ts.Check(json.Unmarshal(object[list], &objects))
		}
		if len(objects) == 0 || slices.ContainsFunc(objects, func(o map[string]json.RawMessage) bool { return o[key] == nil }) {
			ts.Fatalf("the field %q is missing", key)
		}
	}
}

// scriptMakeNPZ is "mknpz FILE NAME=SHAPE...": it writes float32 arrays that count from 0.
func scriptMakeNPZ(ts *testscript.TestScript, _ bool, args []string) {
	arrays := map[string]*graph.Tensor{}
	for _, arg := range args[1:] {
		name, shape, err := parseShape(arg)
		ts.Check(err)
		values := make([]float32, shape.Max.Size())
		for i := range values {
			values[i] = float32(i)
		}
		arrays[name] = graph.TensorOf(values, shape.Max...)
	}
	var file bytes.Buffer
	ts.Check(npy.WriteArchive(&file, arrays))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), file.Bytes(), 0o666))
}

// scriptMakeHeader is "mknpy FILE EXTENT,...": it writes the header of a float32 array, and no more.
func scriptMakeHeader(ts *testscript.TestScript, _ bool, args []string) {
	header := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%s)}", args[1])
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%s", len(header), header), 0o666))
}

// scriptCatNPZ is "catnpz FILE": it prints each array on a line.
func scriptCatNPZ(ts *testscript.TestScript, _ bool, args []string) {
	file := strings.NewReader(ts.ReadFile(args[0]))
	archive, err := npy.OpenArchive(file, file.Size())
	ts.Check(err)
	for _, name := range archive.Names() {
		array, err := archive.Open(name)
		ts.Check(err)
		t, err := array.Read()
		ts.Check(err)
		_, err = fmt.Fprintln(ts.Stdout(), name, t.Type, t.Float64s())
		ts.Check(err)
	}
}

// scriptUnzip is "unzip FILE": it turns an npz file into npy files.
func scriptUnzip(ts *testscript.TestScript, _ bool, args []string) {
	archive, err := zip.OpenReader(ts.MkAbs(args[0]))
	ts.Check(err)
	defer archive.Close()
	ts.Check(os.CopyFS(ts.MkAbs("."), archive))
}

func TestInterruptWritesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	folder := t.TempDir()
	var messages bytes.Buffer
	root := newRootCommand()
	root.SetErr(&messages)
	root.SetArgs([]string{"optimize", "../../testdata/block.yaml", "-o", filepath.Join(folder, "out.yaml")})
	if status := execute(ctx, root); status != exitFailed || messages.String() != "layoutopt: interrupted\n" {
		t.Errorf("got status %d and %q", status, &messages)
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("it left %v (error %v)", left, err)
	}
}

func TestHelpAndManualCoverEveryCommand(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRootCommand().Commands() {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.Name())
		}
		for word := range strings.FieldsSeq(cmd.Flags().FlagUsages()) {
			if flag := strings.TrimRight(word, ",)"); strings.HasPrefix(flag, "--") && !bytes.Contains(manual, []byte(flag)) {
				t.Errorf("the manual lacks %s %s", cmd.Name(), flag)
			}
		}
	}
}
