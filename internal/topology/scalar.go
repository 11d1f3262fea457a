package topology

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"busway/internal/message"
)

// A scalar is a kind of value in the bus file. It reads the text itself, whatever type YAML would give it, so
// that a queue may be called 007 or "no", and a ${NAME} may stand for a number.
type scalar interface {
	// set's error continues a sentence that starts with the value found.
	set(text string) error
}

// An identifier names a bus or an engine. It becomes a folder's name and a part of point IDs and addresses.
type identifier string

func validIdentifier(text string) bool {
	for i := range len(text) {
		if c := text[i]; !alphanumeric(c) && (i == 0 || c != '.' && c != '_' && c != '-') {
			return false
		}
	}
	return text != "" && len(text) <= maxNameBytes
}

func alphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// validBusName reports whether a foreign bus may have a name. One that is a queue manager has MQ's.
func validBusName(text string) bool { return validIdentifier(text) || validMQName(text, MaxMQName) }

func (v *identifier) set(text string) error {
	*v = identifier(text)
	if !validIdentifier(text) {
		return fmt.Errorf(`is not a valid name; use up to %d of A-Z, a-z, 0-9, ".", "_" and "-", `+
			"starting with a letter or digit", maxNameBytes)
	}
	return nil
}

// A foreignName is the name of a foreign bus, or a pattern for some.
type foreignName string

func (v *foreignName) set(text string) error {
	*v = foreignName(text)
	if text = strings.ReplaceAll(text, "*", "x"); validBusName(text) {
		return nil
	}
	return new(identifier).set(text)
}

type queueName string

func (v *queueName) set(text string) error {
	*v = queueName(text)
	switch prefix := reservedPrefix(text); {
	case prefix != "":
		return fmt.Errorf("starts with %s, which is reserved; choose another name", prefix)
	case strings.Contains(text, "@"):
		return errors.New(`has an "@"; a destination is declared by its own bus, without the bus's name`)
	case strings.Contains(text, "${"):
		return errors.New("has a ${NAME}, which only a value may have; write the name out")
	case text == "" || len(text) > maxDestinationBytes || !printable(text) || text != strings.TrimSpace(text):
		return fmt.Errorf("is not a valid name; use 1 to %d bytes, with no control characters "+
			"and no space at either end", maxDestinationBytes)
	}
	return nil
}

type topicSpaceName queueName

func (v *topicSpaceName) set(text string) error {
	err := (*queueName)(v).set(text)
	if strings.Contains(text, "*") {
		return errors.New("is a pattern, which only a queue may be; name each topic space")
	}
	return err
}

// A qualifiedName is a destination's name, which the last @ may join to that of a bus.
type qualifiedName string

func (v *qualifiedName) set(text string) error {
	*v = qualifiedName(text)
	destination, bus := v.split()
	if isPattern(text) {
		return errors.New("is a pattern, which only a queue or a foreign bus may be; write each name out")
	}
	if destination != text && !validBusName(bus) {
		return errors.New(`has no valid bus name after its last "@"; write it like "Q1@Bus2"`)
	}
	return new(queueName).set(strings.ReplaceAll(destination, "@", "x"))
}

func (v *qualifiedName) split() (destination, bus string) {
	text := string(*v)
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		return text[:at], text[at+1:]
	}
	return text, ""
}

// An expression is in CEL or is a selector. It is compiled once the whole document is read.
type expression = reference

// A propertyName names an application property of a message.
type propertyName string

func (v *propertyName) set(text string) error {
	if !printable(text) || text != strings.TrimSpace(text) {
		return errors.New("is not a property's name; use no control characters and no space at either end")
	}
	*v = propertyName(text)
	return nil
}

// A reference names something that is declared elsewhere, and is checked once the whole document is read.
type reference string

func (v *reference) set(text string) error {
	*v = reference(text)
	return nil
}

type flag bool

func (v *flag) set(text string) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		*v = true
	case "false", "no", "off":
		*v = false
	default:
		return errors.New("is neither true nor false")
	}
	return nil
}

// A remedy says what becomes of a message that cannot go on: it waits, or it goes to an exception destination.
type remedy string

const (
	remedyBlock     remedy = "block"
	remedyException remedy = "exception"
)

func (v *remedy) set(text string) error {
	if *v = remedy(text); *v != remedyBlock && *v != remedyException {
		names := newVocabulary([]string{string(remedyBlock), string(remedyException)})
		return errors.New("is not one of the choices" + names.hint(text))
	}
	return nil
}

type count int64

func (v *count) set(text string) error {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return errors.New("is too large")
	} else if err != nil {
		return errors.New("is not a whole number; write digits only, such as 10000")
	}
	*v = count(n)
	return nil
}

type priority int

func (v *priority) set(text string) error {
	if len(text) != 1 || text[0] < '0' || text[0] > '9' {
		return errors.New("is not a priority; use 0 to 9, of which 9 goes first")
	}
	*v = priority(text[0] - '0')
	return nil
}

type byteSize int64

// byteSizeForm is stricter than humanize, which reads 1,5GiB as 15GiB and 1.000 as one byte.
var byteSizeForm = regexp.MustCompile(`^\d+((\.\d+)? ?[A-Za-z]+)?$`)

func (v *byteSize) set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 || !byteSizeForm.MatchString(text) {
		return errors.New("is not a size; write it like 4096, 512KiB, 64MiB or 1.5GiB")
	}
	*v = byteSize(n)
	return nil
}

type duration time.Duration

func (v *duration) set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("is not a duration; write it like 500ms, 30s, 5m or 1h30m")
	}
	*v = duration(d)
	return nil
}

type level message.Level

func (v *level) set(text string) error {
	l, ok := message.ParseLevel(text)
	if !ok {
		return errors.New("is not a reliability level" + newVocabulary(message.LevelNames()).hint(text))
	}
	*v = level(l)
	return nil
}
