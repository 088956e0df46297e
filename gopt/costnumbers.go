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

// parseCost reads a cell in whichever notation fits it. If both do, as for 1.234, its mark must be the decimal one.
func parseCost(text, decimal string) (float64, error) {
	if spacedGroups.MatchString(text) {
		text = strings.Map(keepNumeric, text)
	}
	usual, other := notations[0], notations[1]
	if decimal == other.decimal {
		usual, other = other, usual
	}
	cost, ok := usual.read(text)
	otherwise, fitsOther := other.read(text)
	switch {
	case !ok && !fitsOther:
		return 0, fmt.Errorf("the cost %q is not a number of microseconds, 0 or more: leave it empty where there is no kernel", text)
	case !ok:
		cost = otherwise
	case fitsOther && cost != otherwise && (decimal == "" || !strings.Contains(text, decimal)):
		return 0, fmt.Errorf("the cost %q could have decimals or thousands: write it with a fourth decimal, or with no mark", text)
	}
	if cost > maxCost {
		return 0, fmt.Errorf("the cost %v is over the limit of %g microseconds", cost, maxCost)
	}
	return cost, nil
}

// wholeNumber matches digits, with any mark between their thousands, and with decimals if those are zeros.
var wholeNumber = regexp.MustCompile(`^(\d{1,3}(?:[\p{Zs}'’.,]\d{3})+|\d+)(?:[.,]00?)?$`)

// parseBytes reads a size. An empty cell is 0.
func parseBytes(text string) (int64, error) {
	const most = 1 << 40
	if text == "" {
		return 0, nil
	}
	parts := wholeNumber.FindStringSubmatch(text)
	if parts != nil {
		digits := strings.NewReplacer(".", "", ",", "").Replace(strings.Map(keepNumeric, parts[1]))
		if bytes, err := strconv.ParseInt(digits, 10, 64); err == nil && bytes <= most {
			return bytes, nil
		}
	}
	return 0, fmt.Errorf("the %s %q are not a whole number from 0 to %d, with all its digits", packedColumn, text, int64(most))
}

// readCosts gives each row the cost in its cell. Semicolons go with decimal commas, and the other
// separators with decimal points. A table that has the other mark for decimals too has no usual one.
func (t *CostTable) readCosts(cells []string, separator rune) (err error) {
	usual := notations[0]
	if separator == ';' {
		usual = notations[1]
	}
	decimal := usual.decimal
	if slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, usual.group) && !usual.pattern.MatchString(cell) }) {
		decimal = ""
	}
	for i, cell := range cells {
		row := &t.rows[i]
		row.hasKernel = cell != ""
		if !row.hasKernel {
			continue
		}
		if row.cost, err = parseCost(cell, decimal); err != nil {
			return &CostTableError{row.line, err}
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
