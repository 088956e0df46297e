package solver

import (
	"errors"
	"fmt"
)

// A resolver turns names into indices.
type resolver struct {
	problem *Problem
	labels  map[string]int
	tensors map[string]int
}

func (f *file) resolve() (*Problem, error) {
	p := &Problem{Tensors: make([]Tensor, len(f.tensors)), Nodes: make([]Node, len(f.nodes)), MaxBytes: (*int64)(f.maxBytes)}
	r := resolver{problem: p, labels: make(map[string]int)}
	var err error
	if r.tensors, err = indexNames("tensor", len(f.tensors), func(i int) string { return f.tensors[i].Name }); err != nil {
		return nil, err
	}
	if _, err = indexNames("node", len(f.nodes), func(i int) string { return f.nodes[i].Name }); err != nil {
		return nil, err
	}
	for i, record := range f.tensors {
		if p.Tensors[i], err = r.tensor(record); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", record.Name, err)
		}
	}
	for i, record := range f.nodes {
		if p.Nodes[i], err = r.node(record); err != nil {
			return nil, fmt.Errorf("node %q: %w", record.Name, err)
		}
	}
	return p, nil
}

// indexNames maps count names, which must be distinct, to their positions.
func indexNames(kind string, count int, name func(int) string) (map[string]int, error) {
	index := make(map[string]int, count)
	for i := range count {
		if name(i) == "" {
			return nil, fmt.Errorf("%s %d has no name", kind, i)
		}
		if first, ok := index[name(i)]; ok {
			return nil, fmt.Errorf("%ss %d and %d are both named %q", kind, first, i, name(i))
		}
		index[name(i)] = i
	}
	return index, nil
}

var errNoCost = errors.New(`missing key "cost"`)

func (r *resolver) tensor(record tensorRecord) (Tensor, error) {
	t := Tensor{Name: record.Name, Relayouts: make([]Relayout, len(record.Relayouts))}
	for i, e := range record.Relayouts {
		ends, err := r.labelList(e.From, e.To)
		if err == nil && e.Cost == nil {
			err = errNoCost
		}
		if err != nil {
			return t, fmt.Errorf("relayout %d: %w", i, err)
		}
		t.Relayouts[i] = Relayout{From: ends[0], To: ends[1], Cost: float64(*e.Cost)}
	}
	return t, nil
}

func (r *resolver) node(record nodeRecord) (n Node, err error) {
	n = Node{Name: record.Name, Choices: make([]Choice, len(record.Choices))}
	if n.Inputs, err = r.tensorList(record.Inputs); err != nil {
		return n, err
	}
	if n.Outputs, err = r.tensorList(record.Outputs); err != nil {
		return n, err
	}
	for i, c := range record.Choices {
		if n.Choices[i], err = r.choice(c); err != nil {
			return n, fmt.Errorf("choice %d: %w", i, err)
		}
	}
	return n, nil
}

func (r *resolver) choice(record choiceRecord) (c Choice, err error) {
	if record.Cost == nil {
		return c, errNoCost
	}
	c.Cost, c.Bytes = float64(*record.Cost), int64(record.Bytes)
	if c.Inputs, err = r.labelList(record.Inputs...); err != nil {
		return c, err
	}
	c.Outputs, err = r.labelList(record.Outputs...)
	return c, err
}

func (r *resolver) tensorList(names []string) ([]int, error) {
	list := make([]int, len(names))
	for i, name := range names {
		var ok bool
		if list[i], ok = r.tensors[name]; !ok {
			return nil, fmt.Errorf("unknown tensor %q", name)
		}
	}
	return list, nil
}

func (r *resolver) labelList(names ...string) ([]int, error) {
	list := make([]int, len(names))
	for i, name := range names {
		l, ok := r.labels[name]
		if !ok {
			if name == "" {
				return nil, errors.New("a label is missing or empty")
			}
			l = len(r.problem.Labels)
			r.labels[name], r.problem.Labels = l, append(r.problem.Labels, name)
		}
		list[i] = l
	}
	return list, nil
}
