package solver

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
)

const fileVersion = 1

// The file's records. It refers to labels and tensors by name. A cost is a
// pointer so that a missing one is not taken for 0.
type (
	tensorRecord struct {
		Name      string           `json:"name"`
		Relayouts []relayoutRecord `json:"relayouts"`
	}
	relayoutRecord struct {
		From string  `json:"from"`
		To   string  `json:"to"`
		Cost *number `json:"cost"`
	}
	nodeRecord struct {
		Name    string         `json:"name"`
		Inputs  []string       `json:"inputs"`
		Outputs []string       `json:"outputs"`
		Choices []choiceRecord `json:"choices"`
	}
	choiceRecord struct {
		Inputs  []string `json:"inputs"`
		Outputs []string `json:"outputs"`
		Cost    *number  `json:"cost"`
		Bytes   count    `json:"bytes,omitzero"`
	}
)

func (r tensorRecord) name() string { return r.Name }
func (r nodeRecord) name() string   { return r.Name }

// A number may be quoted, as spreadsheets and templates leave it.
type number float64

func (n *number) UnmarshalJSON(text []byte) error {
	digits, quoted := bytes.CutPrefix(text, []byte(`"`))
	if !quoted {
		return json.Unmarshal(text, (*float64)(n))
	}
	var value *float64 // stays nil for "null"
	if json.Unmarshal(digits[:len(digits)-1], &value) != nil || value == nil {
		return &json.UnmarshalTypeError{Value: "string " + string(text), Type: reflect.TypeFor[float64]()}
	}
	*n = number(*value)
	return nil
}

// A count is a whole number, which may be written as 1e6 or 1024.0. One beyond 2⁶² counts as that.
type count int64

func (c *count) UnmarshalJSON(text []byte) error {
	var n number
	if err := n.UnmarshalJSON(text); err != nil {
		return err
	}
	if float64(n) != math.Trunc(float64(n)) {
		return &json.UnmarshalTypeError{Value: "fraction " + string(text), Type: reflect.TypeFor[int64]()}
	}
	*c = count(min(max(n, -1<<62), 1<<62))
	return nil
}
