package host

import (
	"testing"
	"testing/fstest"
)

func TestThreadsStayWithinTheQuota(t *testing.T) {
	const (
		v2        = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
		cpuset    = "35 30 0:31 /docker/1f /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
		v1        = "36 30 0:32 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
		inV1      = "3:cpuset:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/\n"
		v1Quota   = "cpu,cpuacct/cpu.cfs_quota_us"
		v1Period  = "cpu,cpuacct/cpu.cfs_period_us"
		unlimited = 8
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		mounts, groups string
		files          files
		want           int
	}{
		"no cgroups":         {"", "", nil, unlimited},
		"v2, no quota":       {v2, "0::/\n", files{"cpu.max": "max 100000\n"}, unlimited},
		"v2, one CPU":        {v2, "0::/\n", files{"cpu.max": "100000 100000\n"}, 1},
		"v2, half a CPU":     {v2, "0::/\n", files{"cpu.max": "50000 100000\n"}, 1},
		"v2, 2.5 CPUs":       {v2, "0::/a/b\n", files{"a/b/cpu.max": "125000 50000\n"}, 2},
		"v2, a parent's":     {v2, "0::/a/b\n", files{"a/cpu.max": "300000 100000\n", "a/b/cpu.max": "400000 100000\n"}, 3},
		"v2, over the procs": {v2, "0::/\n", files{"cpu.max": "6400000 100000\n"}, unlimited},
		"v1, no quota":       {cpuset + v1, inV1, files{v1Quota: "-1\n", v1Period: "100000\n"}, unlimited},
		"v1, 1.5 CPUs":       {cpuset + v1, inV1, files{v1Quota: "150000\n", v1Period: "100000\n"}, 1},
		"v1, another group":  {v1, "2:cpu,cpuacct:/docker/2e\n", files{v1Quota: "100000\n", v1Period: "100000\n"}, unlimited},
	} {
		root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte(c.mounts)}, "proc/self/cgroup": {Data: []byte(c.groups)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := threadsWithin(unlimited, quotaIn(root)); got != c.want {
			t.Errorf("%s: %d threads, want %d", name, got, c.want)
		}
	}
}
