package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/model/npy"
)

// checkOutputCount refuses a file that holds one array for a run that gives several.
func checkOutputCount(j *job, path string) error {
	extension := extensionOf(path)
	if extension != ".npy" && extension != ".png" {
		return nil
	}
	names := j.outputs
	if len(names) == 0 {
		names = lists.Map(j.model.Outputs(), func(out model.Output) string { return out.Name })
	}
	if len(names) != 1 {
		return fmt.Errorf("%s: it holds one output, but the run gives %q: choose one with --outputs, or write .npz", path, names)
	}
	return nil
}

// write saves the outputs in the format that the file's name asks for.
func (f *runFlags) write(j *job, ports []layoutopt.Port, outputs []*graph.Tensor) error {
	return atomicfile.Write(f.output, func(w io.Writer) error {
		switch extensionOf(f.output) {
		case ".npy":
			return npy.Write(w, outputs[0])
		case ".json":
			return writeValues(w, ports, outputs)
		case ".png":
			return writePNG(w, outputs[0], f.inputs.image.channels == "bgr", func(notice string) { notify(j.cmd, f.output+": "+notice) })
		}
		named := map[string]*graph.Tensor{}
		for i, port := range ports {
			named[port.Name] = outputs[i]
		}
		return npy.WriteArchive(w, named)
	})
}

// writeValues writes a JSON object of nested lists, with a line for each output.
func writeValues(w io.Writer, ports []layoutopt.Port, outputs []*graph.Tensor) error {
	text := bufio.NewWriter(w) // which keeps its first error for Flush
	separator := "{\n  "
	for i, t := range outputs {
		name, err := json.Marshal(ports[i].Name)
		if err != nil {
			return err
		}
		fmt.Fprintf(text, "%s%s: ", separator, name)
		writeNested(text, t.DType, t.Shape, t.To(formats.NCHW).Data)
		separator = ",\n  "
	}
	fmt.Fprint(text, "\n}\n")
	return text.Flush()
}

func writeNested(text *bufio.Writer, d formats.DType, shape formats.Shape, data []byte) {
	if len(shape) == 0 {
		fmt.Fprint(text, raw.Spell(d, data, spellInJSON)[0])
		return
	}
	fmt.Fprint(text, "[")
	size := shape[1:].Size() * d.Size()
	for i := range shape[0] {
		if i > 0 {
			fmt.Fprint(text, ", ")
		}
		writeNested(text, d, shape[1:], data[i*size:][:size])
	}
	fmt.Fprint(text, "]")
}

// spellInJSON gives the numbers that JSON lacks as the strings that JavaScript and Python convert.
func spellInJSON(v float64, bits int) string {
	switch {
	case math.IsNaN(v):
		return `"NaN"`
	case math.IsInf(v, 1):
		return `"Infinity"`
	case math.IsInf(v, -1):
		return `"-Infinity"`
	}
	return strconv.FormatFloat(v, 'g', -1, bits)
}
