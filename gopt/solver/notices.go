package solver

import (
	"fmt"
	"strings"
)

// Notices returns a sentence for each thing in p that is well formed, but looks like a slip:
// labels that differ only by letter case or by spaces around them, which are different labels.
func (p *Problem) Notices() (notices []string) {
	if p == nil {
		return nil
	}
	first := make(map[string]string, len(p.Labels))
	for _, label := range p.Labels {
		key := strings.ToLower(strings.TrimSpace(label))
		if other, ok := first[key]; !ok {
			first[key] = label
		} else if other != label {
			notices = append(notices, fmt.Sprintf("the labels %q and %q differ only by case or spaces, but count as two", other, label))
		}
	}
	return notices
}
