package onnx

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// An exported plan is calls of functions in PlanDomain. Each call has its node's text, as in a YAML
// model, in PlanAttribute. The metadata has the rest of that model under PlanKey, as a PlanRecord in JSON.
const (
	PlanDomain    = "layoutopt"
	PlanVersion   = 1
	PlanAttribute = "node"
	PlanKey       = "layoutopt.plan"
)

// PlanRecord is what makes a YAML model of an exported plan's calls.
type PlanRecord struct {
	// Head and Foot are the text around the calls' nodes.
	Head    string       `json:"head"`
	Foot    string       `json:"foot"`
	Tensors []PlanTensor `json:"tensors"`
	// Wiring is a checksum of what each node reads and writes, and then of the ports. It tells a file that another tool has edited.
	Wiring uint32 `json:"wiring"`
}

// PlanTensor says which initializer holds a tensor of the model, and in what format.
type PlanTensor struct {
	Name        string         `json:"name"`
	Initializer string         `json:"initializer"`
	Shape       formats.Shape  `json:"shape"`
	Format      formats.Format `json:"format"`
}

// AddWiring extends the checksum of a PlanRecord.
func AddWiring(checksum uint32, inputs, outputs []string) uint32 {
	return crc32.Update(checksum, crc32.IEEETable, fmt.Appendf(nil, "%q%q", inputs, outputs))
}

// Plan is an exported plan as a YAML model, and its weights as the safetensors file that the text names.
type Plan struct {
	Text    []byte
	Weights stored.File
}

// Plan returns the plan that the file was exported from, or nil. If there is one, m is of no other use.
func (m *Model) Plan() *Plan { return m.plan }

// findPlan returns nil unless the graph is still the calls that were exported. They are then inlined as any others are.
func (m *Model) findPlan() *Plan {
	encoded := m.metadata[PlanKey]
	delete(m.metadata, PlanKey)
	var record PlanRecord
	if m.opsets[PlanDomain] != PlanVersion || json.Unmarshal([]byte(encoded), &record) != nil {
		return nil
	}
	var text strings.Builder
	text.WriteString("weights: initializers\n" + record.Head)
	wiring := uint32(0)
	for _, n := range m.nodes {
		wiring = AddWiring(wiring, n.inputs, n.outputs)
		if a, ok := n.attribute(PlanAttribute); ok && n.domain == PlanDomain {
			text.WriteString("  - " + a.text + "\n")
		} else if n.op != "Identity" && n.op != "Shape" && n.op != "Gather" { // the last two read a dimension
			return nil
		}
	}
	names := func(ports []valueInfo) (names []string) {
		for _, port := range ports {
			names = append(names, port.name)
		}
		return names
	}
	if AddWiring(wiring, names(m.inputs), names(m.outputs)) != record.Wiring {
		return nil
	}
	return &Plan{[]byte(text.String() + record.Foot), m.planWeights(record.Tensors)}
}

func (m *Model) planWeights(listed []PlanTensor) (file stored.File) {
	for _, t := range listed {
		held := m.initializers[t.Initializer]
		if held == nil {
			bail.Errorf("the plan's tensor %q has no initializer", t.Name)
		}
		file.Size += int64(bail.Must(held.dataType.element().Bytes(held.shape)))
	}
	file.Bytes = sync.OnceValues(func() (_ []byte, err error) {
		defer bail.Catch(&err)
		// The reader of the text has afforded the size. External data is read whole, with its gaps.
		const slack = 1 << 30
		b, tensors := newBuilder(m, stored.NewBudget(2*file.Size+slack), &agenda{}), map[string]*graph.Tensor{}
		for _, t := range listed {
			held := b.load(m.initializers[t.Initializer])
			packed := &graph.Tensor{Type: graph.Type{Encoding: held.Encoding, Shape: t.Shape, Format: t.Format}, Data: held.Data}
			if err := packed.Validate(); err != nil {
				bail.Errorf("initializer %q: %w", t.Initializer, err)
			}
			tensors[t.Name] = packed.To(formats.NCHW)
		}
		var encoded bytes.Buffer
		encoded.Grow(int(file.Size))
		err = safetensors.Write(&encoded, tensors)
		return encoded.Bytes(), err
	})
	return file
}
