package solver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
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
func (p *Problem) WriteJSON(w io.Writer) (err error) {
	defer panics.Catch(&err)
	if w == nil {
		return errors.New("the writer is nil")
	}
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

	tensor := func(i int) tensorRecord {
		t := &p.Tensors[i]
		record := tensorRecord{t.Name, make([]relayoutRecord, len(t.Relayouts))}
		for j, r := range t.Relayouts {
			record.Relayouts[j] = relayoutRecord{labelName(r.From), labelName(r.To), new(number(r.Cost))}
		}
		return record
	}
	node := func(i int) nodeRecord {
		n := &p.Nodes[i]
		record := nodeRecord{n.Name, lists.Map(n.Inputs, tensorName), lists.Map(n.Outputs, tensorName), make([]choiceRecord, len(n.Choices))}
		for j, c := range n.Choices {
			record.Choices[j] = choiceRecord{lists.Map(c.Inputs, labelName), lists.Map(c.Outputs, labelName), new(number(c.Cost)), count(c.Bytes)}
		}
		return record
	}
	text := fmt.Appendf(nil, "{\"version\":%d", fileVersion)
	if p.MaxBytes != nil {
		text = fmt.Appendf(text, ",\"max_bytes\":%d", *p.MaxBytes)
	}
	text, err = appendList(text, "tensors", len(p.Tensors), tensor)
	if err != nil {
		return err
	}
	if text, err = appendList(text, "nodes", len(p.Nodes), node); err != nil {
		return err
	}
	_, err = w.Write(append(text, "}\n"...))
	return err
}

// appendList appends a key and its records, each on a new line.
func appendList[T tensorRecord | nodeRecord](text []byte, key string, count int, record func(int) T) ([]byte, error) {
	text = fmt.Appendf(text, ",\n%q:[", key)
	for i := range count {
		line, err := json.Marshal(record(i))
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, '\n'), line...)
	}
	return append(text, "\n]"...), nil
}
