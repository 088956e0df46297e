package dispatch

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/profiles"
)

// Host describes this machine's processor, with its best instruction set or the best variant of the one named.
// If device is a GPU it opens that, and describes it too. What has failed its known-answer check
// is left out, with a warning to slog.Default.
func Host(device graph.Device, isa string) (_ profiles.Machine, err error) {
	defer panics.Catch(&err)
	return host.Describe(device, isa, notice.Default)
}
