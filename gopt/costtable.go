package gopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/profiles"
)

// CostTable is a user's own kernels and their costs, as [ReadCosts] reads them. It is never changed,
// so many goroutines may plan with one.
type CostTable struct {
	rows []costRow
}

type costRow struct {
	line int
	// The node, op and device are as they were written.
	siteKey
	// cost is in microseconds, if there is a kernel.
	cost         float64
	hasKernel    bool
	weightFormat formats.Format
	weightBytes  int64
	work         string // as workOf gives it
	// class holds the shapes of the inputs that the row is for, or is nil if it is for any.
	class []formats.ShapeRange
}

// CostTableError is a fault in one row of a cost table.
type CostTableError struct {
	Line int
	Err  error
}

// Error gives the line and the cause.
func (e *CostTableError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e *CostTableError) Unwrap() error { return e.Err }

// The nodes of the rows that give defaults: for any node, and for any that has others fused into it.
const (
	anyNode      = "*"
	anyFusedNode = "*+*"
)

func isDefault(node string) bool {
	node = strings.TrimSpace(node)
	return node == anyNode || node == anyFusedNode
}

// hasOnlyDefaultRelayouts reports whether t has rows, and none for the relayouts of one tensor.
func (t *CostTable) hasOnlyDefaultRelayouts() bool {
	return len(t.rows) > 0 && !slices.ContainsFunc(t.rows, func(row costRow) bool {
		return strings.EqualFold(row.op, graph.RelayoutKind) && !isDefault(row.node)
	})
}

// forClassOf returns t without the rows that are for other shapes of the inputs.
func (t *CostTable) forClassOf(shapes []formats.Shape) (*CostTable, error) {
	hasClass := func(row costRow) bool { return row.class != nil }
	first := slices.IndexFunc(t.rows, hasClass)
	if first < 0 {
		return t, nil
	}
	rows := slices.DeleteFunc(slices.Clone(t.rows), func(row costRow) bool {
		return hasClass(row) && !slices.EqualFunc(row.class, shapes, formats.ShapeRange.Contains)
	})
	if !slices.ContainsFunc(rows, hasClass) {
		return nil, &CostTableError{t.rows[first].line, fmt.Errorf("neither its %s nor any other holds inputs of %v", classColumn, shapes)}
	}
	return &CostTable{rows}, nil
}

// externalKernel names a kernel that only a table knows of.
const externalKernel = "external"

// A rowKey is a siteKey as rows are looked up: op and device in lower case, and a default apart from any name.
type rowKey struct {
	siteKey
	isDefault bool
}

// tableCosts is a table whose rows have been matched to the sites of one graph.
type tableCosts struct {
	rows map[rowKey]*costRow
	// names, if not nil, names the kernels.
	names profiles.CostModel
	lower map[string]string // caches strings.ToLower
	// byWork is nil unless some rows name nodes as an earlier release did. named then holds each node and op that a row has.
	byWork map[workKey]*costRow
	named  map[siteKey]bool
}

func (t *tableCosts) lowered(key siteKey) siteKey {
	for _, text := range []*string{&key.op, &key.device} {
		if t.lower[*text] == "" {
			t.lower[*text] = strings.ToLower(*text)
		}
		*text = t.lower[*text]
	}
	return key
}

// keys returns the keys of the rows that apply to a site, the most particular first.
func (t *tableCosts) keys(s profiles.Site) [3]rowKey {
	own := t.lowered(keyFor(s))
	keys := [3]rowKey{{own, false}, {own, true}, {own, true}}
	keys[1].node, keys[2].node = anyNode, anyNode
	if len(s.Folded) > 0 {
		keys[1].node = anyFusedNode
	}
	return keys
}

func (t *tableCosts) row(s profiles.Site) *costRow {
	keys := t.keys(s)
	renamed := t.rowByWork(s, keys[0].siteKey)
	if renamed != nil {
		return renamed
	}
	for _, key := range keys {
		row := t.rows[key]
		if row != nil {
			return row
		}
	}
	return &costRow{}
}

// Kernel implements profiles.CostModel.
func (t *tableCosts) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	if s.FusedIn || s.FusedOut || s.SummedIn || s.SummedOut {
		return profiles.Kernel{}, false
	}
	row := t.row(s)
	k := profiles.Kernel{Name: externalKernel, Cost: row.cost, WeightBytes: row.weightBytes}
	if row.hasKernel && t.names != nil {
		if named, ok := t.names.Kernel(s); ok {
			k.Name = named.Name
		}
	}
	return k, row.hasKernel
}

// WeightFormat implements profiles.WeightPacker.
func (t *tableCosts) WeightFormat(s profiles.Site) formats.Format { return t.row(s).weightFormat }

// bind matches the rows to j's sites. Any that matches none, under either placement, is an error, unless its node has been renamed.
func (t *CostTable) bind(ctx context.Context, j job) (_ profiles.CostModel, notices []string, err error) {
	costs := &tableCosts{rows: make(map[rowKey]*costRow, len(t.rows)), names: j.Costs, lower: map[string]string{}}
	// Many nodes have the same sites, so each kind of site is numbered and kept once.
	kinds, sites := map[siteKey]int{}, map[rowKey][]int{}
	namesNodes := slices.ContainsFunc(t.rows, func(row costRow) bool { return !isDefault(row.node) })
	j.Placement = ByCost
	err = j.eachSite(ctx, func(s profiles.Site) {
		key := keyFor(s)
		node := rowKey{siteKey: siteKey{node: key.node}}
		key.node = ""
		kind, known := kinds[key]
		if !known {
			kind, kinds[key] = len(kinds), len(kinds)
		}
		if namesNodes {
			sites[node] = append(sites[node], kind)
		}
		for _, name := range []string{anyNode, anyFusedNode}[:1+min(len(s.Folded), 1)] {
			all := rowKey{siteKey{node: name}, true}
			if !known || name == anyFusedNode {
				sites[all] = including(sites[all], kind)
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	m, model := newMatcher(kinds, sites), namesIn(j.given)
	var renamed []*costRow
	for i := range t.rows {
		row := &t.rows[i]
		key, err := m.match(row.siteKey)
		if err != nil && m.isRenamed(row, model) {
			renamed = append(renamed, row)
			continue
		}
		if err != nil {
			return nil, nil, &CostTableError{row.line, err}
		}
		key.siteKey = costs.lowered(key.siteKey)
		other := costs.rows[key]
		if other != nil && (other.cost != row.cost || other.hasKernel != row.hasKernel || other.weightFormat != row.weightFormat || other.weightBytes != row.weightBytes) {
			return nil, nil, &CostTableError{row.line, fmt.Errorf("line %d says otherwise of the same choice", other.line)}
		}
		costs.rows[key] = row
	}
	if renamed != nil {
		notices = append(notices, costs.matchByWork(renamed, t.rows))
	}
	return costs, notices, nil
}

// A matcher finds the sites that a row speaks of.
type matcher struct {
	// sites holds, for each node and each default, indices into kinds, whose keys name no node.
	kinds []siteKey
	sites map[rowKey][]int
	// spellings holds the nodes by their names in lower case, and without spaces around them.
	spellings map[string][]string
}

func newMatcher(kinds map[siteKey]int, sites map[rowKey][]int) *matcher {
	m := &matcher{kinds: make([]siteKey, len(kinds)), sites: sites, spellings: map[string][]string{}}
	for key, i := range kinds {
		m.kinds[i] = key
	}
	for key := range sites {
		if !key.isDefault {
			m.spellings[loosely(key.node)] = append(m.spellings[loosely(key.node)], key.node)
		}
	}
	return m
}

// loosely drops what a spreadsheet or the CSV reader may change in a name.
func loosely(name string) string {
	return strings.ToLower(strings.TrimSpace(strings.ReplaceAll(name, "\r\n", "\n")))
}

// node returns the node, or the default, that a cell names.
func (m *matcher) node(cell string) (rowKey, error) {
	if isDefault(cell) {
		return rowKey{siteKey{node: strings.TrimSpace(cell)}, true}, nil
	}
	// A spreadsheet may have kept the apostrophe that marks text, or dropped it.
	bare := strings.TrimPrefix(strings.TrimLeft(cell, " "), "'")
	names := []string{bare, cell, strings.TrimSpace(bare)}
	if unquoted, err := strconv.Unquote(names[2]); err == nil && names[2][0] == '"' {
		names = slices.Insert(names, 0, unquoted)
	}
	for _, name := range names {
		key := rowKey{siteKey: siteKey{node: name}}
		if m.sites[key] != nil {
			return key, nil
		}
	}
	alike := m.spellings[loosely(bare)]
	switch len(alike) {
	case 0:
		return rowKey{}, suggest.Unknown("node", bare, slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(m.spellings))...))))
	case 1:
		return rowKey{siteKey: siteKey{node: alike[0]}}, nil
	default:
		return rowKey{}, fmt.Errorf("node %q could be any of %q", bare, slices.Sorted(slices.Values(alike)))
	}
}

// match returns a row's key, or an error that names the first of its cells that leaves no site.
func (m *matcher) match(row siteKey) (rowKey, error) {
	key, err := m.node(row.node)
	if err != nil {
		return key, err
	}
	key.op, key.device, key.format = row.op, row.device, row.format
	candidates := m.sites[rowKey{siteKey{node: key.node}, key.isDefault}]
	if slices.ContainsFunc(candidates, func(i int) bool {
		k := &m.kinds[i]
		return k.format == row.format && strings.EqualFold(k.op, row.op) && strings.EqualFold(k.device, row.device)
	}) {
		return key, nil
	}
	var agreed []string
	for _, column := range []struct {
		name string
		cell func(siteKey) string
	}{
		{opColumn, func(k siteKey) string { return k.op }},
		{deviceColumn, func(k siteKey) string { return k.device }},
		{formatColumn, func(k siteKey) string { return k.format.String() }},
	} {
		var known []string
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(i int) bool {
			known = including(known, column.cell(m.kinds[i]))
			return !strings.EqualFold(column.cell(m.kinds[i]), column.cell(row))
		})
		if len(candidates) == 0 {
			err = cmp.Or(err, fmt.Errorf("it matches no choice of %q%s: %w", key.node, strings.Join(agreed, ""), suggest.Unknown(column.name, column.cell(row), known)))
		}
		agreed = append(agreed, ", "+column.cell(row))
	}
	return key, err
}
