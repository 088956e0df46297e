package gopt

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A notation is one way to write numbers.
type notation struct {
	pattern        *regexp.Regexp
	decimal, group string
}

var notations = [...]notation{
	{regexp.MustCompile(`^\+?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`), ".", ","},
	{regexp.MustCompile(`^\+?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$`), ",", "."},
}

func (n notation) read(text string) (float64, bool) {
	if !n.pattern.MatchString(text) {
		return 0, false
	}
	number, err := strconv.ParseFloat(strings.Replace(strings.ReplaceAll(text, n.group, ""), n.decimal, ".", 1), 64)
	return number, err == nil
}

// spacedGroups matches a number whose thousands are set off by spaces or apostrophes.
var spacedGroups = regexp.MustCompile(`^\d{1,3}([\p{Zs}'’]\d{3})+([.,]\d*)?$`)

// readCosts gives each row the cost in its cell. A number such as 1.234 or 1,234 is read as the
// table's other numbers are written.
func (t *CostTable) readCosts(cells []string, separator rune) error {
	// used says that some number reads only with a decimal point, or only with a decimal comma.
	var used [len(notations)]bool
	var doubtful []int
	whole := false
	for i := range cells {
		row, text := &t.rows[i], strings.TrimSpace(cells[i])
		if spacedGroups.MatchString(text) {
			text = strings.Map(keepNumeric, text)
		}
		withPoint, point := notations[0].read(text)
		withComma, comma := notations[1].read(text)
		cells[i], row.hasKernel = text, text != ""
		switch {
		case text == "":
		case point && comma && withPoint != withComma:
			doubtful = append(doubtful, i)
		case point && comma:
			row.cost, whole = withPoint, true
		case point:
			row.cost, used[0] = withPoint, true
		case comma:
			row.cost, used[1] = withComma, true
		default:
			return &CostTableError{row.line, fmt.Errorf("the cost %q is not a number of microseconds, 0 or more: leave it empty where there is no kernel", text)}
		}
	}
	for _, i := range doubtful {
		row, mark := &t.rows[i], 0
		if strings.Contains(cells[i], ",") {
			mark = 1
		}
		// With nothing to go by, the mark is a decimal one if it usually is beside that separator, or if every number has it.
		usual := mark == 0 && separator != ';' || mark == 1 && separator == ';'
		switch {
		case used[0] != used[1]:
			mark = slices.Index(used[:], true)
		case used[0] || !usual && whole:
			return &CostTableError{row.line, fmt.Errorf("the cost %q could have decimals or thousands: write it with a fourth decimal, or with no mark", cells[i])}
		}
		row.cost, _ = notations[mark].read(cells[i])
	}
	for _, row := range t.rows {
		if row.cost > maxCost {
			return &CostTableError{row.line, fmt.Errorf("the cost %v is over the limit of %g microseconds", row.cost, maxCost)}
		}
	}
	return nil
}

func keepNumeric(r rune) rune {
	if strings.ContainsRune("0123456789.,", r) {
		return r
	}
	return -1
}
