package host

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

func cpuQuota() float64 { return quotaIn(os.DirFS("/")) }

// quotaIn returns the CPUs that the process's cgroups allow it, or infinity. An ancestor's quota binds too.
func quotaIn(root fs.FS) float64 {
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, strings.TrimPrefix(path.Join(name...), "/")) // a missing file sets no quota
		return string(text)
	}
	hasCPU := func(controllers string) bool { return slices.Contains(strings.Split(controllers, ","), "cpu") }
	mounts, _ := mountinfo.GetMountsFromReader(strings.NewReader(read("proc/self/mountinfo")), mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	cpus := math.Inf(1)
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		for _, mount := range mounts {
			v1, v2 := hasCPU(controllers) && hasCPU(mount.VFSOptions), controllers == "" && mount.FSType == "cgroup2"
			below, err := filepath.Rel(mount.Root, group)
			if !v1 && !v2 || err != nil || !filepath.IsLocal(below) {
				continue
			}
			for ; ; below = path.Dir(below) {
				folder := path.Join(mount.Mountpoint, below)
				// Only one version's files are there. No quota is "max" in version 2, and -1 in version 1.
				limit := read(folder, "cpu.max") + read(folder, "cpu.cfs_quota_us") + read(folder, "cpu.cfs_period_us")
				var allowed, period float64
				if _, err := fmt.Sscan(limit, &allowed, &period); err == nil && allowed > 0 {
					cpus = min(cpus, allowed/period)
				}
				if below == "." {
					break
				}
			}
		}
	}
	return cpus
}
