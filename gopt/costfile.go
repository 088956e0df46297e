package gopt

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/unitext"
)

const maxTableBytes = 1 << 28

// The columns that are read. All from weight_format on may be left out.
const (
	nodeColumn   = "node"
	opColumn     = "op"
	deviceColumn = "device"
	formatColumn = "format"
	costColumn   = "cost_us"
	weightColumn = "weight_format"
	packedColumn = "weight_bytes"
	classColumn  = "size_class"

	bytesColumn      = "bytes"
	operationsColumn = "operations"
)

var requiredColumns = []string{nodeColumn, opColumn, deviceColumn, formatColumn, costColumn}

// ReadCosts reads a table that [WriteSites] wrote, once its costs are filled in:
//
//	node,op,device,format,cost_us,weight_format
//	conv1,ConvBias,npu,NHWC>NCHW8h8w32c,31.5,OIHW32i32o
//	conv1+relu1,ConvBias,npu,NCHW8h8w32c,,
//	*,Relayout,npu>cpu,NHWC,150,
//
// An empty cost says that there is no such kernel, and so does the lack of a row. The node * gives a
// default for the nodes that have no row, and *+* one for those with others fused into them.
// A row with a size_class, such as 1x16:63, is only for inputs of those shapes.
//
// A column weight_bytes may give the size of each kernel's weights, where that is not their size in the model.
//
// It reads what a spreadsheet saves: commas, semicolons or tabs, decimal commas, a byte-order mark,
// any letter case, columns in any order, other columns, empty rows, and lines above the header.
func ReadCosts(r io.Reader) (_ *CostTable, err error) {
	defer panics.Catch(&err)
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	text, err := io.ReadAll(io.LimitReader(r, maxTableBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxTableBytes {
		return nil, fmt.Errorf("the table is over the limit of %d bytes", maxTableBytes)
	}
	text = unitext.ToUTF8(text)
	if !bytes.Contains(text, []byte("\n")) { // as Excel's "CSV (Macintosh)" ends its lines
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	sheet, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	table := &CostTable{}
	var costs []string
	for {
		cells, line, err := sheet.next()
		if errors.Is(err, io.EOF) {
			if err := table.readCosts(costs, sheet.Comma); err != nil {
				return nil, err
			}
			return table, nil
		}
		if err != nil {
			return nil, err
		}
		row, err := sheet.row(cells)
		if err != nil {
			return nil, &CostTableError{line, err}
		}
		row.line, row.work = line, workOf(sheet.cell(cells, bytesColumn), sheet.cell(cells, operationsColumn))
		table.rows, costs = append(table.rows, row), append(costs, strings.TrimSpace(sheet.cell(cells, costColumn)))
	}
}

// A sheet is a CSV file that has been read as far as its header.
type sheet struct {
	*csv.Reader
	header []string
}

// findHeader tries each separator. The header is the first row that has every required column.
func findHeader(text []byte) (*sheet, error) {
	const mostTitleRows = 20
	fault, fewest := errors.New("the table is empty"), len(requiredColumns)+1
	for _, separator := range ",;\t" {
		s := &sheet{Reader: csv.NewReader(bytes.NewReader(text))}
		s.Comma, s.FieldsPerRecord, s.TrimLeadingSpace = separator, -1, separator != '\t'
		for range mostTitleRows {
			cells, line, err := s.next()
			if errors.Is(err, io.EOF) {
				break
			}
			for i, cell := range cells {
				cells[i] = strings.NewReplacer(" ", "_", "-", "_").Replace(loosely(cell))
			}
			missing := slices.DeleteFunc(slices.Clone(requiredColumns), func(name string) bool { return slices.Contains(cells, name) })
			if len(missing) == 0 {
				s.header = cells
				return s, s.checkHeader(line)
			}
			if err == nil && len(missing) < fewest {
				fault, fewest = &CostTableError{line, fmt.Errorf("the header has no column %q: it needs %s", missing[0], strings.Join(requiredColumns, ", "))}, len(missing)
			}
		}
	}
	return nil, fault
}

func (s *sheet) checkHeader(line int) error {
	for i, name := range s.header {
		if slices.Contains(s.header[:i], name) && (name == weightColumn || name == packedColumn || name == classColumn || slices.Contains(requiredColumns, name)) {
			return &CostTableError{line, fmt.Errorf("the column %q is given twice", name)}
		}
	}
	return nil
}

// next returns the next row that is not empty, and its line.
func (s *sheet) next() (cells []string, line int, err error) {
	for {
		cells, err = s.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, 0, &CostTableError{fault.StartLine, fault.Err}
		}
		if err != nil {
			return nil, 0, err
		}
		if slices.ContainsFunc(cells, isFilled) {
			line, _ = s.FieldPos(0)
			return cells, line, nil
		}
	}
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// cell returns "" for a column that the table or the row lacks.
func (s *sheet) cell(cells []string, column string) string {
	at := slices.Index(s.header, column)
	if at >= 0 && at < len(cells) {
		return cells[at]
	}
	return ""
}

// row reads all but the cost, which takes the other rows to read.
func (s *sheet) row(cells []string) (row costRow, err error) {
	named := len(s.header)
	for s.header[named-1] == "" && s.Comma == ',' {
		named--
	}
	if len(cells) > named && slices.ContainsFunc(cells[named:], isFilled) {
		return row, fmt.Errorf("it has %d cells, but the header has %d: a cell that holds %q needs quotes", len(cells), named, s.Comma)
	}
	for _, column := range []string{nodeColumn, opColumn, deviceColumn, formatColumn} {
		if !isFilled(s.cell(cells, column)) {
			return row, fmt.Errorf("its %s is empty", column)
		}
	}
	word := func(column string) string { return strings.TrimPrefix(strings.TrimSpace(s.cell(cells, column)), "'") }
	row.node, row.op, row.device = s.cell(cells, nodeColumn), word(opColumn), word(deviceColumn)
	from, to, transfers := strings.Cut(row.device, ">")
	if transfers {
		row.device = strings.TrimSpace(from) + ">" + strings.TrimSpace(to)
	}
	if row.format, err = formats.ParseOprFormat(word(formatColumn)); err != nil {
		return row, err
	}
	if row.weightBytes, err = parseBytes(word(packedColumn)); err != nil {
		return row, err
	}
	for text := range strings.FieldsSeq(word(classColumn)) {
		shapes, err := formats.ParseShapeRange(text)
		if err != nil {
			return row, fmt.Errorf("its %s has %q: %w", classColumn, text, err)
		}
		row.class = append(row.class, shapes)
	}
	name := word(weightColumn)
	if name != "" {
		if row.weightFormat, err = formats.Parse(name); err != nil || !row.weightFormat.IsWeight() || row.weightFormat.Rank() < 4 {
			return row, fmt.Errorf("unknown weight format %q: want an order of O, I, H and W, with D for a volume, as in OIHW16i16o", name)
		}
	}
	return row, nil
}
