package host

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// TestHostWithoutExecutablePages has Linux refuse them to a child process, as hardened services do.
func TestHostWithoutExecutablePages(t *testing.T) {
	const child = "LAYOUTOPT_TEST_DENY_EXECUTE"
	if testing.Short() {
		t.Skip("an emulated processor cannot start a child")
	}
	if os.Getenv(child) == "" {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), child+"=1")
		output, err := command.CombinedOutput()
		t.Logf("%s", output)
		if err != nil {
			t.Fatal(err)
		}
		return
	}
	if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil {
		t.Skipf("this kernel cannot deny executable pages: %v", err)
	}
	m, notices, err := describe("")
	if err != nil || m.ISA != "go" || len(notices) != 1 || !strings.Contains(notices[0], "portable kernels") {
		t.Errorf("got %s with notices %q and error %v, want go and a notice", m.ISA, notices, err)
	}
}
