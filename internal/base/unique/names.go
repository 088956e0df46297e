// Package unique hands out names that are not yet taken.
package unique

import "strconv"

// Names holds those that are taken.
type Names map[string]bool

// Fresh takes the wanted name, with a number after it if need be.
func (names Names) Fresh(wanted string) string {
	name := wanted
	for i := 2; names[name]; i++ {
		name = wanted + "." + strconv.Itoa(i)
	}
	names[name] = true
	return name
}
