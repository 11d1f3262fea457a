// Package topic checks topic names, parses WebSphere's wildcard patterns, and finds the patterns that a topic matches.
//
// It must not know about messages, subscriptions or topic spaces: what a pattern leads to is the caller's value.
package topic

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits on a topic or a pattern.
const (
	// MaxLength is the most bytes that one may take.
	MaxLength = 1024
	// MaxLevels is the most levels that one may have.
	MaxLevels = 64
)

// The steps of a pattern that are not names. No name can be spelled like them.
const (
	anyLevel  = "*"
	anyLevels = "//" // none or more
)

// A Pattern is a parsed topic expression. The zero Pattern matches only the root, "".
type Pattern struct {
	text  string
	steps []string // anyLevels never follows itself
}

// String returns the text as it was given.
func (p Pattern) String() string { return p.text }

// An Error is a mistake in a topic or a pattern.
type Error struct {
	Position int // in characters, from 1
	Problem  string
}

// Error returns the position and the problem.
func (e *Error) Error() string {
	return fmt.Sprintf("invalid topic at position %d: %s", e.Position, e.Problem)
}

func errorAt(text string, offset int, format string, args ...any) error {
	return &Error{Position: utf8.RuneCountInString(text[:offset]) + 1, Problem: fmt.Sprintf(format, args...)}
}

// CheckName checks a topic that is to be published to. "" is the root of the topic space. Any error is an *Error.
func CheckName(topic string) error {
	return eachLevel(topic, func(offset int, level string, deep bool) error {
		const onlySubscriptions = "only a subscription may use %q"
		switch {
		case deep:
			return errorAt(topic, offset-len(anyLevels), onlySubscriptions, anyLevels)
		case level == anyLevel || level == ".":
			return errorAt(topic, offset, onlySubscriptions, level)
		}
		return checkLevel(topic, offset, level)
	})
}

// ParsePattern parses the topic expression of a subscription. Any error is an *Error.
func ParsePattern(text string) (Pattern, error) {
	var steps []string
	err := eachLevel(text, func(offset int, level string, deep bool) error {
		if deep && (len(steps) == 0 || steps[len(steps)-1] != anyLevels) {
			steps = append(steps, anyLevels)
		}
		if level == "." && len(steps) > 0 {
			return nil
		}
		if steps = append(steps, level); level == anyLevel {
			return nil
		}
		return checkLevel(text, offset, level)
	})
	if err != nil {
		return Pattern{}, err
	}
	return Pattern{text: text, steps: steps}, nil
}

// trim drops the spaces and control characters around a whole topic or pattern, which WebSphere ignores.
func trim(text string) string { return strings.TrimFunc(text, isBlank) }

func isBlank(r rune) bool { return r <= ' ' }

// eachLevel visits the levels of text, which are never empty. deep says that two slashes come before this one.
func eachLevel(text string, visit func(offset int, level string, deep bool) error) error {
	if len(text) > MaxLength {
		return errorAt(text, MaxLength, "a topic may take at most %d bytes", MaxLength)
	}
	text = strings.TrimRightFunc(text, isBlank)
	offset := len(text) - len(trim(text))
	for levels := 1; offset < len(text); levels++ {
		deep := strings.HasPrefix(text[offset:], anyLevels)
		if deep {
			offset += len(anyLevels)
		} else if levels > 1 {
			offset++
		}
		level, _, _ := strings.Cut(text[offset:], "/")
		switch {
		case offset == len(text):
			return errorAt(text, offset, "expected a level, found the end")
		case level == "":
			return errorAt(text, offset, `expected a level, found "/"`)
		case levels > MaxLevels:
			return errorAt(text, offset, "a topic may have at most %d levels", MaxLevels)
		}
		if err := visit(offset, level, deep); err != nil {
			return err
		}
		offset += len(level)
	}
	return nil
}

// checkLevel checks a level that should be a name.
func checkLevel(text string, offset int, level string) error {
	if level[0] == '.' {
		return errorAt(text, offset, `a name may not start with "."`)
	}
	if i := strings.IndexAny(level, "*:"); i >= 0 {
		return errorAt(text, offset+i, "a name may not contain %q", level[i:i+1])
	}
	if i := strings.Index(level, ".."); i >= 0 {
		return errorAt(text, offset+i, `a name may not contain ".."`)
	}
	return nil
}
