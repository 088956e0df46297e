package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/opr"
)

// The metadata that marks a graph with random weights, through planning and export.
const (
	weightsKey  = "layoutopt.weights"
	randomValue = "random"
	// givenKey lists, as JSON, the convolutions of such a graph whose weights the text gave.
	givenKey = "layoutopt.given_weights"
)

// IsMarkedRandom reports whether a graph's or a file's metadata says that its weights were made up.
func IsMarkedRandom(metadata map[string]string) bool { return metadata[weightsKey] == randomValue }

// markRandom adds the mark to the metadata, if some convolution has no weights.
func (d *Document) markRandom() {
	var given []string
	lacking := false
	for _, n := range d.allNodes() {
		if _, ok := n.operator.defaults.(opr.Convolver); !ok {
			continue
		}
		if n.source.record().peek("weight") == nil {
			lacking = true
		} else {
			given = append(given, n.name)
		}
	}
	if !lacking {
		return
	}
	marks := map[string]string{weightsKey: randomValue}
	if given != nil {
		marks[givenKey] = string(bail.Must(json.Marshal(given)))
	}
	maps.Copy(marks, d.metadata)
	d.metadata = marks
}

// NewSavedDraft is NewDraft for a file of our own. Random weights are left out of that, so that they
// cannot pass for real ones. It then has no weights file, and its text holds any other tensors.
func NewSavedDraft(g *graph.Graph) (*Draft, error) {
	if g == nil || !IsMarkedRandom(g.Metadata) {
		return NewDraft(g)
	}
	var given []string
	_ = json.Unmarshal([]byte(g.Metadata[givenKey]), &given) // without the key, none was given
	weights := &weightSet{leftOut: map[*graph.Node]bool{}}
	if err := g.Verify(); err != nil {
		return nil, err
	}
	nodes := g.AllNodes()
	for _, class := range g.Classes {
		nodes = append(nodes, class.AllNodes()...)
	}
	for _, n := range nodes {
		if _, ok := n.Op.(opr.Convolver); ok && !slices.Contains(given, n.Name) {
			weights.leftOut[n] = true
		}
	}
	// The weights that are missing mark the file, until its user adds some.
	unmarked := *g
	if len(weights.leftOut) > 0 {
		unmarked.Metadata = maps.Clone(g.Metadata)
		delete(unmarked.Metadata, weightsKey)
		delete(unmarked.Metadata, givenKey)
	}
	return newDraft(&unmarked, weights)
}

// omitWeights keeps out the tensors that are made up again when the node is read.
func (w *writer) omitWeights(c opr.Conv, style convStyle) {
	if c.Bias == nil && (style == forward || style == depthwise) {
		w.put("bias", "false")
	}
	for _, key := range []string{"weight", "bias", "weight_scale", "weight_zero"} {
		w.omit(key)
	}
}

// spell returns a tensor as it is given in the text.
func spell(t *graph.Tensor) string {
	bail.If(t.Validate())
	if len(t.Shape) > 1 && slices.Contains(t.Shape[:len(t.Shape)-1], 0) {
		bail.Errorf("a tensor of shape %v needs a weights file, and a model with random weights has none", t.Shape)
	}
	words := raw.Spell(t.DType, t.To(formats.NCHW).Data, formatFloat)
	for _, extent := range slices.Backward(t.Shape) {
		var lists []string
		for row := range slices.Chunk(words, max(extent, 1)) {
			lists = append(lists, "["+strings.Join(row, ", ")+"]")
		}
		words = lists
	}
	l := &line{}
	l.put("values", append(words, "[]")[0])
	l.encoding(t.Encoding)
	return l.String()
}
