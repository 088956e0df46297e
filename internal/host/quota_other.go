//go:build !linux

package host

import "math"

func cpuQuota() float64 { return math.Inf(1) }
