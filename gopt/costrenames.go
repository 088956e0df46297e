package gopt

// Simplification and fusion name some of the nodes that they make, and a later release may name them
// otherwise. A table that an earlier one listed still has each row's bytes and operations, so such rows
// are matched by those.

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/layoutopt/layoutopt/internal/base/unique"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/profiles"
)

// A workKey is a site with its bytes and operations in place of its node's name.
type workKey struct {
	siteKey
	work string
}

// workOf drops the marks that a spreadsheet puts between thousands. It is "" unless both cells are filled.
func workOf(bytes, operations string) string {
	if !isFilled(bytes) || !isFilled(operations) {
		return ""
	}
	digits := func(cell string) string {
		return strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	return digits(bytes) + " " + digits(operations)
}

// isRenamed reports whether a row that matches no site could have been listed for the model: its
// name is made of the model's, and only its node is at fault.
func (m *matcher) isRenamed(row *costRow, model unique.Names) bool {
	hasOp := func(k siteKey) bool { return strings.EqualFold(k.op, row.op) }
	key, _ := m.node(row.node)
	if row.work == "" || slices.ContainsFunc(m.sites[key], func(i int) bool { return hasOp(m.kinds[i]) }) {
		return false
	}
	for name := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSpace(row.node), "'"), "+") {
		for !model[name] {
			end := strings.LastIndexAny(name, "/.@")
			if end < 0 {
				return false
			}
			name = name[:end]
		}
	}
	return slices.ContainsFunc(m.kinds, func(k siteKey) bool { return strings.EqualFold(k.device, row.device) && k.format == row.format })
}

// matchByWork has the nodes that no row names take the costs of rows with the same work, the renamed ones first.
func (t *tableCosts) matchByWork(renamed []*costRow, all []costRow) (notice string) {
	t.byWork, t.named = map[workKey]*costRow{}, map[siteKey]bool{}
	for key := range t.rows {
		if !key.isDefault {
			t.named[siteKey{node: key.node, op: key.op}] = true
		}
	}
	rows := slices.Clone(renamed)
	for i := range all {
		rows = append(rows, &all[i])
	}
	for _, row := range slices.Backward(rows) {
		key := t.lowered(row.siteKey)
		key.node = ""
		t.byWork[workKey{key, row.work}] = row
	}
	return fmt.Sprintf("the cost table has %s for nodes that are now named otherwise, the first on line %d: they are matched by their bytes and operations",
		words.Plural(len(renamed), "row"), renamed[0].line)
}

// rowByWork returns the row for a site whose node the table does not name, or nil.
func (t *tableCosts) rowByWork(s profiles.Site, key siteKey) *costRow {
	if t.byWork == nil || t.named[siteKey{node: key.node, op: key.op}] {
		return nil
	}
	key.node = ""
	return t.byWork[workKey{key, workOf(workCells(s))}]
}
