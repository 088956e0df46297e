package main

import (
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// progressBar shows how far tuning has come. It stays out of pipes and logs.
type progressBar struct {
	terminal *os.File
	bar      *progressbar.ProgressBar
}

func newProgressBar(cmd *cobra.Command) *progressBar {
	if f, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return &progressBar{terminal: f}
	}
	return &progressBar{}
}

func (p *progressBar) show(done, total int) {
	if p.terminal == nil || total == 0 {
		return
	}
	if p.bar == nil || p.bar.GetMax() != total {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription("tuning"),
			progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false)) // the total changes as it goes
	}
	_ = p.bar.Set(done) // a bar that cannot be drawn is no reason to stop
}

// clear frees the line for other text. The next show draws the bar again.
func (p *progressBar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
