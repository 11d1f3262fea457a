package cli

import (
	"strings"
	"testing"
)

func TestLogFormats(t *testing.T) {
	for format, want := range map[string]string{"text": `msg=stopped by="\x1b[2J"`, "json": `"msg":"stopped","by":"\u001b[2J"}`} {
		var out strings.Builder
		log, err := newLog(&out, format, false)
		if err != nil {
			t.Fatal(err)
		}
		log.Info("stopped", "by", "\x1b[2J")
		log.Debug("only with --verbose")
		if !strings.HasSuffix(out.String(), want+"\n") {
			t.Errorf("%s: got %q", format, &out)
		}
	}
	_, err := operate(t.Context(), "run", "missing.yaml", "--log-format", "xml")
	wantError(t, err, "text or json")
}
