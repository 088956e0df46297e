package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/vision"
)

// topRecord is one of an output's largest values.
type topRecord struct {
	Index []int           `json:"index"`
	Value json.RawMessage `json:"value"`
	Class string          `json:"class,omitempty"`
}

func (f *runFlags) printTop(j *job, w *workload, outputs []*graph.Tensor) error {
	batch := 1
	if len(w.inputs) > 0 && len(w.inputs[0].Shape) > 1 {
		batch = w.inputs[0].Shape[0]
	}
	classes, records := classNames(j.metadata), map[string][]topRecord{}
	var text page
	for i, port := range w.Outputs() {
		records[port.Name] = largest(outputs[i], batch, f.top, classes)
		for _, r := range records[port.Name] {
			cells := []string{port.Name + strings.ReplaceAll(fmt.Sprint(r.Index), " ", ","), strings.Trim(string(r.Value), `"`), r.Class}
			text.row(slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })...)
		}
	}
	if f.json {
		return writeJSON(j.cmd.OutOrStdout(), records)
	}
	return text.write(j.cmd.OutOrStdout())
}

// largest returns the k largest values of each item, if t's first axis is the batch, and otherwise of all.
func largest(t *graph.Tensor, batch, k int, classes []string) []topRecord {
	values, records := numbers(t), []topRecord{}
	if len(values) == 0 {
		return records
	}
	if len(t.Shape) < 2 || t.Shape[0] != batch {
		batch = 1
	}
	data, size, perItem := t.To(formats.NCHW).Data, t.DType.Size(), len(values)/batch
	for first := 0; first < len(values); first += perItem {
		for _, i := range vision.TopK(values[first:first+perItem], k) {
			at := first + i
			r := topRecord{Index: make([]int, len(t.Shape)), Value: []byte(raw.Spell(t.DType, data[at*size:][:size], spellInJSON)[0])}
			if t.IsQuantized() {
				r.Value = []byte(spellInJSON(values[at], 32))
			}
			for axis, extent := range slices.Backward(t.Shape) {
				r.Index[axis], at = at%extent, at/extent
			}
			if perItem == len(classes) {
				r.Class = classes[i]
			}
			records = append(records, r)
		}
	}
	return records
}

// classNames finds them where exporters put them: as a mapping from indices or as a list, in
// Python's or JSON's spelling, or else one to a line or between commas.
func classNames(metadata map[string]string) []string {
	for _, key := range []string{"names", "labels", "classes", "class_names", "categories", "id2label"} {
		text := strings.TrimSpace(metadata[key])
		var listed []string
		var indexed map[string]string
		switch {
		case text == "":
			continue
		case yaml.Unmarshal([]byte(text), &listed) == nil:
			return listed
		case yaml.Unmarshal([]byte(text), &indexed) == nil:
			return lists.Of(len(indexed), func(i int) string { return indexed[strconv.Itoa(i)] })
		}
		separator := ","
		if strings.Contains(text, "\n") {
			separator = "\n"
		}
		return lists.Map(strings.Split(text, separator), strings.TrimSpace)
	}
	return nil
}
