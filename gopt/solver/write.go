package solver

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
)

// WriteJSON writes p with one tensor or node on each line:
//
//	{"version":1,
//	"tensors":[
//	{"name":"x","relayouts":[{"from":"NCHW","to":"NHWC","cost":4}]}
//	],
//	"nodes":[
//	{"name":"in","inputs":[],"outputs":["x"],"choices":[{"inputs":[],"outputs":["NCHW"],"cost":0}]},
//	{"name":"out","inputs":["x"],"outputs":[],"choices":[{"inputs":["NHWC"],"outputs":[],"cost":0}]}
//	]}
//
// It writes nothing unless p is well formed, and its labels, its tensors and
// its nodes each have distinct names that are not empty.
func (p *Problem) WriteJSON(w io.Writer) error {
	if _, err := compile(p); err != nil {
		return err
	}
	labelName := func(i int) string { return p.Labels[i] }
	tensorName := func(i int) string { return p.Tensors[i].Name }
	if _, err := indexNames("label", len(p.Labels), labelName); err != nil {
		return err
	}
	if _, err := indexNames("tensor", len(p.Tensors), tensorName); err != nil {
		return err
	}
	if _, err := indexNames("node", len(p.Nodes), func(i int) string { return p.Nodes[i].Name }); err != nil {
		return err
	}

	out := bufio.NewWriter(w) // keeps its first error for Flush
	fmt.Fprintf(out, "{\"version\":%d,\n\"tensors\":[", fileVersion)
	for i, t := range p.Tensors {
		record := tensorRecord{Name: t.Name, Relayouts: make([]relayoutRecord, len(t.Relayouts))}
		for j, r := range t.Relayouts {
			record.Relayouts[j] = relayoutRecord{labelName(r.From), labelName(r.To), &r.Cost}
		}
		if err := writeRecord(out, i, record); err != nil {
			return err
		}
	}
	fmt.Fprint(out, "\n],\n\"nodes\":[")
	for i, n := range p.Nodes {
		record := nodeRecord{n.Name, names(n.Inputs, tensorName), names(n.Outputs, tensorName), make([]choiceRecord, len(n.Choices))}
		for j, c := range n.Choices {
			record.Choices[j] = choiceRecord{names(c.Inputs, labelName), names(c.Outputs, labelName), &c.Cost}
		}
		if err := writeRecord(out, i, record); err != nil {
			return err
		}
	}
	fmt.Fprint(out, "\n]}\n")
	return out.Flush()
}

func names(indices []int, name func(int) string) []string {
	list := make([]string, len(indices))
	for i, index := range indices {
		list[i] = name(index)
	}
	return list
}

// writeRecord writes element i of a list on a new line.
func writeRecord[T tensorRecord | nodeRecord](w io.Writer, i int, record T) error {
	line, err := json.Marshal(record)
	if err != nil {
		return err
	}
	separator := ","
	if i == 0 {
		separator = ""
	}
	_, err = fmt.Fprintf(w, "%s\n%s", separator, line)
	return err
}
