package gopt

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// A siteKey is what tells the rows of a cost table apart.
type siteKey struct {
	node, op, device string
	format           formats.OprFormat
}

// keyFor returns a site's key. Fused nodes read conv+relu, and a transfer's devices npu>cpu.
func keyFor(s profiles.Site) siteKey {
	key := siteKey{joinedName(s.Node, s.Folded), s.Op.Kind(), string(s.Device), s.Format}
	if s.From != s.Device {
		key.device = string(s.From + ">" + s.Device)
	}
	return key
}

func joinedName(node string, fused []string) string {
	if len(fused) == 0 {
		return node
	}
	return node + "+" + strings.Join(fused, "+")
}

// anyKernel is a cost model that has a kernel for every site but the fused ones, and shows each to a function.
type anyKernel func(profiles.Site)

func (show anyKernel) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	if s.FusedIn || s.FusedOut || s.SummedIn || s.SummedOut {
		return profiles.Kernel{}, false
	}
	show(s)
	return profiles.Kernel{}, true
}

// eachSite shows every unfused site that some table could have the pass ask about.
func (j job) eachSite(ctx context.Context, show anyKernel) error {
	j.Costs, j.listing = show, true
	_, err := priceSites(ctx, j)
	return err
}

// WriteSites writes, as CSV, every choice that [Optimize] could ask a [CostTable] about under those options,
// with the column cost_us left empty. It asks no cost model. A node's rows are followed by its result's relayouts.
// For a graph with Ranges, each [Class] has rows of its own at its typical size, and its inputs' shapes in the column size_class.
//
// The shapes and the type are those of the first input and output. The bytes are those of the inputs and outputs, padding included. Text that a spreadsheet would take
// for a formula, or respell as a number, gets an apostrophe in front. So does a name with control
// characters, which is quoted as in Go.
func WriteSites(ctx context.Context, w io.Writer, g *graph.Graph, c *LayoutTransformContext, o Options) (err error) {
	defer panics.Catch(&err)
	if w == nil {
		return errors.New("the writer is nil")
	}
	o.Table, o.Folded = &CostTable{}, cmp.Or(o.Folded, new(memo.Memo))
	header := []string{nodeColumn, opColumn, deviceColumn, formatColumn, "input_shape", "output_shape", "dtype", "kernel", "stride", "groups", bytesColumn, operationsColumn, costColumn}
	classes, hasRanges := []Class{{Typical: o.Typical}}, g != nil && g.Ranges != nil && o.Typical == nil
	if hasRanges {
		header = slices.Insert(header, 0, classColumn)
		if classes, err = classesOf(g); err != nil {
			return err
		}
	}
	all := [][]string{header}
	for _, class := range classes {
		o.Typical = class.Typical
		rows, err := siteRows(ctx, g, c, o)
		if err != nil {
			return err
		}
		var cells []string
		if hasRanges {
			cells = append(cells, class.cell())
		}
		for _, row := range rows {
			all = append(all, slices.Concat(cells, row))
		}
	}
	return csv.NewWriter(w).WriteAll(all)
}

// cell returns the shapes of the class's inputs. A spreadsheet would take a lone range for a time of day.
func (c Class) cell() string {
	text := strings.Trim(fmt.Sprint(c.Plan.ShapeRanges()), "[]")
	if !strings.Contains(text, "x") {
		return "'" + text
	}
	return text
}

func siteRows(ctx context.Context, g *graph.Graph, c *LayoutTransformContext, o Options) (all [][]string, err error) {
	j, err := prepare(ctx, g, c, o)
	if err != nil {
		return nil, err
	}
	// Relayouts are asked about last, so rows are gathered by the tensor that they make.
	var tensors []string
	rows, listed := map[string][][]string{}, map[siteKey]bool{}
	for _, port := range j.graph.Inputs {
		tensors, rows[port.Name] = append(tensors, port.Name), [][]string{}
	}
	err = j.eachSite(ctx, func(s profiles.Site) {
		key, tensor := keyFor(s), s.Node
		if listed[key] {
			return
		}
		if rows[tensor] == nil {
			tensors = append(tensors, tensor)
		}
		listed[key], rows[tensor] = true, append(rows[tensor], siteRow(key, s))
	})
	for _, tensor := range tensors {
		all = append(all, rows[tensor]...)
	}
	return all, err
}

// workCells returns a site's bytes and operations, as its row has them.
func workCells(s profiles.Site) (bytes, operations string) {
	size, work := int64(0), 0.0
	for _, t := range slices.Concat(s.In, s.Out) {
		size += int64(t.Bytes())
	}
	if counter, ok := s.Op.(graph.WorkCounter); ok {
		work = counter.Work(s.In, s.Out)
	}
	return strconv.FormatInt(size, 10), strconv.FormatFloat(work, 'f', 0, 64)
}

func siteRow(key siteKey, s profiles.Site) []string {
	bytes, operations := workCells(s)
	var kernel, stride, groups string
	window := func(w opr.Window) (string, string) {
		var strides formats.Shape
		for _, slide := range w.Slides() {
			strides = append(strides, slide.Stride)
		}
		return w.Taps().String(), strides.String()
	}
	switch op := s.Op.(type) {
	case opr.Convolver:
		kernel, stride = window(op.Common().Window)
		groups = strconv.Itoa(op.Common().Groups)
	case opr.Pooling:
		kernel, stride = window(op.Over(s.In[0].Shape))
	}
	var inputShape, outputShape, dtype string
	if len(s.Out) > 0 {
		outputShape, dtype = s.Out[0].Shape.String(), s.Out[0].DType.String()
	}
	if len(s.In) > 0 {
		inputShape, dtype = s.In[0].Shape.String(), s.In[0].DType.String()
	}
	return []string{
		asText(key.node), asText(key.op), asText(key.device), key.format.String(),
		inputShape, outputShape, dtype, kernel, stride, groups,
		bytes, operations, "",
	}
}

// asText keeps a spreadsheet from running or respelling a cell, and a name from reading as a default.
// A name that CSV or a spreadsheet would alter, such as one with CR LF, is spelled as a Go string.
func asText(cell string) string {
	if strings.HasPrefix(cell, `"`) || !utf8.ValidString(cell) || strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strconv.Quote(cell)
	}
	number, err := strconv.ParseFloat(cell, 64)
	respelled := err == nil && strconv.FormatFloat(number, 'g', 11, 64) != cell && strings.ContainsAny(cell, "0123456789")
	if respelled || cell != strings.TrimSpace(cell) || cell == "" || strings.ContainsRune("=+-@'*", rune(cell[0])) {
		return "'" + cell
	}
	return cell
}
