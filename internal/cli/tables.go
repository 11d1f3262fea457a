package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A table lays out rows that may come in lots. Its columns only ever widen.
type table struct {
	heading string // with tabs between the columns
	widths  []int  // nil until the heading is written
}

func (t *table) write(out *bytes.Buffer, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if t.widths == nil {
		rows = append([][]string{strings.Split(t.heading, "\t")}, rows...)
		t.widths = make([]int, len(rows[0]))
	}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(out, "%-*s  ", t.widths[i], cell)
		}
		fmt.Fprintln(out, row[last])
	}
}

// writeTable writes a whole table, if it has rows, and sets it off from what is before it.
func writeTable(out *bytes.Buffer, heading string, rows [][]string) {
	if len(rows) > 0 && out.Len() > 0 {
		out.WriteByte('\n')
	}
	(&table{heading: heading}).write(out, rows)
}

// writeNotices writes a paragraph with a line for each text, if there are any.
func writeNotices(out *bytes.Buffer, label string, texts []string) {
	if len(texts) > 0 && out.Len() > 0 {
		out.WriteByte('\n')
	}
	for _, text := range texts {
		fmt.Fprintln(out, label+printable(text))
	}
}
