package main

import (
	"runtime/debug"
	"testing"
)

func TestVersionNamesTheCommit(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"}
	for want, settings := range map[string][]debug.BuildSetting{
		"v1.2.3":                      nil,
		"v1.2.3, commit 0123456789ab": {revision, {Key: "vcs.modified", Value: "false"}},
		"v1.2.3, commit 0123456789ab with changes": {revision, {Key: "vcs.modified", Value: "true"}},
	} {
		got := describeBuild(&debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}, Settings: settings})
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
