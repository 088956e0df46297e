package tune

import "golang.org/x/sys/unix"

func processorName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string") // without one, the rest of the key must do
	return name
}
