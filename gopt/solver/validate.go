package solver

import (
	"cmp"
	"errors"
	"fmt"
)

// maxCost keeps whole costs, and short sums of them, exact in a float64.
const maxCost = 1e15

// maxTotalBytes keeps bytes exact when they are solved for as costs.
const maxTotalBytes = 1e13

// validate checks everything about p but cycles and the number of labels on a
// tensor, which compile finds on its way. It returns each tensor's producer.
func (p *Problem) validate() (producers []int, err error) {
	if p == nil {
		return nil, errors.New("nil problem")
	}
	producers = make([]int, len(p.Tensors))
	for t := range p.Tensors {
		producers[t] = -1
		for i, r := range p.Tensors[t].Relayouts {
			if err := p.validateRelayout(r); err != nil {
				return nil, fmt.Errorf("%s: relayout %d: %w", p.describeTensor(t), i, err)
			}
		}
	}
	for n := range p.Nodes {
		if err := p.validateNode(&p.Nodes[n]); err != nil {
			return nil, fmt.Errorf("%s: %w", p.describeNode(n), err)
		}
		for _, t := range p.Nodes[n].Outputs {
			if producers[t] >= 0 {
				return nil, fmt.Errorf("%s has two producers: %s and %s",
					p.describeTensor(t), p.describeNode(producers[t]), p.describeNode(n))
			}
			producers[t] = n
		}
	}
	for t, n := range producers {
		if n < 0 {
			return nil, fmt.Errorf("%s has no producer", p.describeTensor(t))
		}
	}
	return producers, p.validateBytes()
}

func (p *Problem) validateBytes() error {
	if p.MaxBytes != nil && *p.MaxBytes < 0 {
		return fmt.Errorf("the limit of %d bytes is negative", *p.MaxBytes)
	}
	var total int64
	for n := range p.Nodes {
		var most int64
		for i, c := range p.Nodes[n].Choices {
			if c.Bytes < 0 || c.Bytes > maxTotalBytes-total {
				return fmt.Errorf("%s: choice %d: %d bytes: none may be negative, and a plan's may add up to at most %v", p.describeNode(n), i, c.Bytes, maxTotalBytes)
			}
			most = max(most, c.Bytes)
		}
		total += most
	}
	return nil
}

func (p *Problem) validateRelayout(r Relayout) error {
	return cmp.Or(validateIndices("label", len(p.Labels), r.From, r.To), validateCost(r.Cost))
}

func (p *Problem) validateNode(n *Node) error {
	if err := cmp.Or(validateIndices("input tensor", len(p.Tensors), n.Inputs...), validateIndices("output tensor", len(p.Tensors), n.Outputs...)); err != nil {
		return err
	}
	for i := range n.Choices {
		if err := p.validateChoice(n, &n.Choices[i]); err != nil {
			return fmt.Errorf("choice %d: %w", i, err)
		}
	}
	return nil
}

func (p *Problem) validateChoice(n *Node, c *Choice) error {
	if len(c.Inputs) != len(n.Inputs) {
		return fmt.Errorf("%d input labels for %d inputs", len(c.Inputs), len(n.Inputs))
	}
	if len(c.Outputs) != len(n.Outputs) {
		return fmt.Errorf("%d output labels for %d outputs", len(c.Outputs), len(n.Outputs))
	}
	return cmp.Or(validateIndices("input label", len(p.Labels), c.Inputs...), validateIndices("output label", len(p.Labels), c.Outputs...), validateCost(c.Cost))
}

func validateIndices(what string, count int, indices ...int) error {
	for _, i := range indices {
		if i < 0 || i >= count {
			return fmt.Errorf("%s %d is out of range: there are %d", what, i, count)
		}
	}
	return nil
}

func validateCost(cost float64) error {
	if cost >= 0 && cost <= maxCost { // false for NaN
		return nil
	}
	return fmt.Errorf("cost %v is not between 0 and %v", cost, maxCost)
}
