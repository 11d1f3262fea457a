package cli

import (
	"fmt"
	"slices"
	"time"
)

func age(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

// moment gives a time in the operator's zone.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05.000")
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func appendNew(known []string, texts ...string) []string {
	for _, text := range texts {
		if !slices.Contains(known, text) {
			known = append(known, text)
		}
	}
	return known
}

func messageName(id string) string {
	if id == "" {
		return "without an ID"
	}
	return id
}
