package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

// How often progress is shown: in place on a terminal, and a line at a time elsewhere.
const (
	redrawEvery = 500 * time.Millisecond
	reportEvery = 5 * time.Second
)

// A progress tells standard error how far a long command has got. A short one shows nothing.
type progress struct {
	out      io.Writer
	terminal bool
	shown    time.Time
	drawn    bool
}

func newProgress(cmd *cobra.Command) *progress {
	return &progress{out: cmd.ErrOrStderr(), terminal: isTerminal(cmd.ErrOrStderr()), shown: time.Now()}
}

func (p *progress) update(format string, args ...any) {
	switch quiet := time.Since(p.shown); {
	case p.terminal && quiet >= redrawEvery:
		p.clear()
		_, _ = io.WriteString(p.out, printable(fmt.Sprintf(format, args...)))
		p.shown, p.drawn = time.Now(), true
	case quiet >= reportEvery:
		p.say(format, args...)
	}
}

// say writes a line that stays.
func (p *progress) say(format string, args ...any) {
	p.clear()
	_, _ = fmt.Fprintln(p.out, printable(fmt.Sprintf(format, args...)))
	p.shown = time.Now()
}

// clear must come before any other output.
func (p *progress) clear() {
	if p.drawn {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
		p.drawn = false
	}
}
