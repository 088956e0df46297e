package backend

import (
	"errors"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
)

func TestOnlyABackEndThatExistsIsAdvised(t *testing.T) {
	for device, want := range map[graph.Device]string{
		graph.CUDA: "import github.com/layoutopt/layoutopt/dispatch/cuda",
		"npu":      `no back end runs plans on the device "npu"`,
	} {
		if _, err := Open(device); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", device, err, want)
		}
	}
}

func TestOpeningIsTriedUntilItSucceeds(t *testing.T) {
	type idle struct{ Device }
	busy, tries := errors.New("busy"), 0
	Register("flaky", func() (Device, error) {
		if tries++; tries == 1 {
			return nil, busy
		}
		return idle{}, nil
	})
	for i, want := range []error{busy, nil, nil} {
		if d, err := Open("flaky"); !errors.Is(err, want) || (d == nil) != (want != nil) {
			t.Errorf("call %d: got %v and %v, want the error %v", i, d, err, want)
		}
	}
	if tries != 2 {
		t.Errorf("it was opened %d times, want 2", tries)
	}
}
