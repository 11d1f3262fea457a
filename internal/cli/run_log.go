package cli

import (
	"fmt"
	"io"
	"log/slog"
)

// newLog returns the engines' log.
func newLog(w io.Writer, format string, verbose bool) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if verbose {
		options.Level = slog.LevelDebug
	}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(textWriter{w}, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q, and must be text or json", format)
}

// A textWriter is for JSON, which leaves some of the characters that a terminal obeys as they are.
type textWriter struct{ io.Writer }

func (w textWriter) Write(text []byte) (int, error) { return len(text), writeText(w.Writer, text) }
