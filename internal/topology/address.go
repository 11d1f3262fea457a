package topology

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"busway/internal/message"
)

// Limits in bytes. Those on the parts of an address apply after percent-decoding.
const (
	maxDestinationBytes = 255
	maxNameBytes        = 64 // of a bus or an engine
	maxTopicBytes       = 1024
	maxAddressBytes     = 8192 // room for every part at its limit, wholly percent-encoded
)

// DefaultTopicSpace is the topic space that every bus has.
const DefaultTopicSpace = "Default.Topic.Space"

const (
	queueScheme   = "queue://"
	topicScheme   = "topic://"
	asDestination = "as-destination"
	atMediation   = "mediation"
)

// The options that each spelling takes.
var (
	plainOptions = []string{"point", "reliability"}
	queueOptions = []string{"busName", "point", "reliability"}
	topicOptions = []string{"busName", "point", "reliability", "topicSpace"}
)

// ErrBadAddress is wrapped by the error for an address that is malformed, or of a kind that cannot be used.
var ErrBadAddress = errors.New("bad address")

// An Address is what a producer or a consumer names, with its parts percent-decoded.
type Address struct {
	Destination string
	Bus         string // "" means the local bus
	Topic       string

	// The reliability option sets at most one of these two.
	Reliability   message.Level
	AsDestination bool

	AtMediation bool // it has point=mediation, as an external mediation's addresses do
	TopicScheme bool // it was spelled topic://, so Destination must be a topic space even if Topic is empty

	// MarkedTopic is the field that a door sets, after parsing, if the client called the address a topic. Unless
	// Destination is a topic space or a temporary name, it is then the start of a topic in the default space.
	MarkedTopic bool
}

// ParseAddress reads destination[@bus][/topic][?options], or the queue:// or topic:// spelling. A topic with no
// destination is in the default space. It allocates only for percent-escapes and errors, so the result shares
// memory with s.
func ParseAddress(s string) (Address, error) {
	a, err := parseAddress(s)
	if err != nil {
		return Address{}, fmt.Errorf("%w %s: %w", ErrBadAddress, quote(s), err)
	}
	return a, nil
}

func parseAddress(s string) (a Address, err error) {
	if len(s) > maxAddressBytes {
		return a, fmt.Errorf("it is longer than %d bytes", maxAddressBytes)
	}
	path, options, _ := strings.Cut(s, "?")
	allowed := plainOptions
	switch {
	case strings.HasPrefix(path, queueScheme):
		allowed = queueOptions
		a.Destination = path[len(queueScheme):]
	case strings.HasPrefix(path, topicScheme):
		allowed = topicOptions
		a.Destination, a.Topic, a.TopicScheme = DefaultTopicSpace, path[len(topicScheme):], true
	default:
		var slash bool
		a.Destination, a.Topic, slash = strings.Cut(path, "/")
		if slash && a.Topic == "" {
			return a, errors.New(`no topic follows the "/"`)
		}
		if strings.HasPrefix(a.Topic, "/") {
			a.Topic = path[len(a.Destination):]
		}
	}
	if err := a.setOptions(options, allowed); err != nil {
		return a, err
	}
	// With busName, an @ belongs to the destination. Without it, queue://Q1@Bus2 must not pass for a local name.
	if at := strings.LastIndexByte(a.Destination, '@'); at >= 0 && a.Bus == "" && !a.TopicScheme {
		a.Destination, a.Bus = a.Destination[:at], a.Destination[at+1:]
		if a.Bus == "" {
			return a, errors.New(`no bus follows the "@"`)
		}
	}
	if a.Destination == "" {
		if a.Topic == "" {
			return a, errors.New("it names no destination")
		}
		a.Destination = DefaultTopicSpace
	}
	if a.Destination, err = decodePart("destination", a.Destination, maxDestinationBytes); err != nil {
		return a, err
	}
	if a.Bus, err = decodePart("bus name", a.Bus, maxNameBytes); err != nil {
		return a, err
	}
	a.Topic, err = decodePart("topic", a.Topic, maxTopicBytes)
	return a, err
}

// setOptions leaves the bus and the topic space encoded, like the parts cut from the path.
func (a *Address) setOptions(options string, allowed []string) error {
	var seen uint
	for options != "" {
		var option string
		option, options, _ = strings.Cut(options, "&")
		name, value, _ := strings.Cut(option, "=")
		i := slices.Index(allowed, name)
		switch {
		case i < 0 && slices.Contains(topicOptions, name):
			return fmt.Errorf("option %q does not go with this spelling; write destination@bus/topic", name)
		case i < 0:
			return fmt.Errorf("unknown option %s%s", quote(name), newVocabulary(allowed).hint(name))
		case seen&(1<<i) != 0:
			return fmt.Errorf("option %q is given twice", name)
		case value == "":
			return fmt.Errorf("option %q has no value", name)
		}
		seen |= 1 << i
		switch name {
		case "busName":
			a.Bus = value
		case "topicSpace":
			a.Destination = value
		case "point":
			if a.AtMediation = value == atMediation; !a.AtMediation {
				return fmt.Errorf("unknown point %s; write point=%s", quote(value), atMediation)
			}
		default:
			if err := a.setReliability(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Address) setReliability(value string) error {
	value, err := decodePart("reliability", value, maxNameBytes)
	if err != nil {
		return err
	}
	var known bool
	a.Reliability, known = message.ParseLevel(value)
	a.AsDestination = value == asDestination
	if !known && !a.AsDestination {
		names := newVocabulary(append(message.LevelNames(), asDestination))
		return fmt.Errorf("unknown reliability %s%s", quote(value), names.hint(value))
	}
	return nil
}

func decodePart(what, part string, limit int) (string, error) {
	if strings.Contains(part, "%") {
		var err error
		if part, err = url.PathUnescape(part); err != nil {
			return "", fmt.Errorf(`the %s has a "%%" without two hex digits; write a percent sign as %%25`, what)
		}
	}
	switch {
	case len(part) > limit:
		return "", fmt.Errorf("the %s is longer than %d bytes", what, limit)
	case !printable(part):
		return "", fmt.Errorf("the %s has a control character or is not UTF-8", what)
	}
	return part, nil
}

// Check returns an error for an address with a part that ParseAddress would not have given.
func (a Address) Check() error {
	if a.Destination == "" || len(a.Destination) > maxDestinationBytes || !printable(a.Destination) || !printable(a.Bus) {
		return fmt.Errorf("%w %s", ErrBadAddress, quote(a.String()))
	}
	return nil
}

// printable reports whether s is safe to use in a store key, a log line or a terminal.
func printable(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
		}
	}
	return true
}

// String returns the canonical spelling, from which ParseAddress gives a again, apart from MarkedTopic.
func (a Address) String() string {
	var s string
	var options []string
	if a.TopicScheme {
		s = topicScheme + escape(a.Topic, "%?")
		if a.Destination != DefaultTopicSpace {
			options = append(options, "topicSpace="+escape(a.Destination, "%&"))
		}
		if a.Bus != "" {
			options = append(options, busOption(a.Bus))
		}
	} else {
		s = a.path()
	}
	if a.AtMediation {
		options = append(options, "point="+atMediation)
	}
	if a.AsDestination {
		options = append(options, "reliability="+asDestination)
	} else if a.Reliability.Valid() {
		options = append(options, "reliability="+a.Reliability.String())
	}
	if len(options) > 0 {
		s += "?" + strings.Join(options, "&")
	}
	return s
}

func (a Address) path() string {
	var s string
	if a.Bus == "" {
		s = escape(a.Destination, "%?/@")
	} else {
		s = escape(a.Destination, "%?/") + busSuffix(a.Bus)
	}
	topic := escape(a.Topic, "%?")
	switch {
	case topic == "":
		return s
	case strings.HasPrefix(topic, "//"):
		if s+"//" == queueScheme || s+"//" == topicScheme {
			s = escape(s, ":")
		}
		return s + topic
	case topic[0] == '/': // a second slash would join the first to the topic
		return s + "/%2F" + topic[1:]
	}
	return s + "/" + topic
}

// wholeTopic reads the destination as the topic's first level.
func (a Address) wholeTopic() string { return joinTopic(a.Destination, a.Topic) }

func joinTopic(above, below string) string {
	if above == "" || below == "" || strings.HasPrefix(below, "//") {
		return above + below
	}
	return above + "/" + below
}

func busSuffix(bus string) string { return "@" + escape(bus, "%?/@") }
func busOption(bus string) string { return "busName=" + escape(bus, "%&") }

// escape percent-encodes the special bytes only: url's escapers would make ordinary names unreadable.
func escape(s, special string) string {
	if !strings.ContainsAny(s, special) {
		return s
	}
	var out []byte
	for _, c := range []byte(s) {
		if strings.IndexByte(special, c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// QualifyReplyTo adds bus to an address that names none, and changes nothing else in it. It returns replyTo and
// false if that already names a bus or is not an address.
func QualifyReplyTo(replyTo, bus string) (string, bool) {
	a, err := parseAddress(replyTo)
	if err != nil || a.Bus != "" {
		return replyTo, false
	}
	if a.TopicScheme || strings.HasPrefix(replyTo, queueScheme) {
		path, options, _ := strings.Cut(replyTo, "?")
		if options = strings.TrimSuffix(options, "&"); options != "" {
			options += "&"
		}
		return path + "?" + options + busOption(bus), true
	}
	end := strings.IndexAny(replyTo, "/?")
	if end < 0 {
		end = len(replyTo)
	}
	return replyTo[:end] + busSuffix(bus) + replyTo[end:], true
}
