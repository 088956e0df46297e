//go:build !darwin

package tune

import (
	"os"
	"slices"
	"strings"
)

// processorName reads Linux's description of the processors, or else Windows's.
func processorName() string {
	text, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return os.Getenv("PROCESSOR_IDENTIFIER")
	}
	var facts []string
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		switch name {
		case "model name", "cpu family", "model", "CPU implementer", "CPU part":
			fact := name + " " + strings.TrimSpace(value)
			if !slices.Contains(facts, fact) {
				facts = append(facts, fact)
			}
		}
	}
	return strings.Join(facts, ", ")
}
