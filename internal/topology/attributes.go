package topology

import (
	"cmp"
	"fmt"

	"busway/internal/message"
)

// Attributes decide how the messages for a destination are treated, and whether it may be used.
type Attributes struct {
	DefaultReliability, MaxReliability message.Level
	ProducerOverride                   bool
	Priority                           int // for a message that states none; -1: not set
	SendAllowed, ReceiveAllowed        bool
	RFH2                               bool // messages that go to IBM MQ carry an MQRFH2
}

const (
	attrDefaultReliability = iota
	attrMaxReliability
	attrProducerOverride
	attrPriority
	attrSendAllowed
	attrReceiveAllowed
	attrRFH2
	attributeCount
)

var attributeKeys = [attributeCount]string{
	"default-reliability", "max-reliability", "producer-override", "priority", "send-allowed", "receive-allowed", "mq-rfh2",
}

// A layer is the attributes that one entry of the bus file states.
type layer struct {
	entry  string // such as aliases.billing
	states [attributeCount]bool
	values Attributes
}

// builtIn lies beneath every other layer.
var builtIn = &layer{values: Attributes{
	DefaultReliability: message.AssuredPersistent,
	MaxReliability:     message.AssuredPersistent,
	ProducerOverride:   true,
	Priority:           -1,
	SendAllowed:        true,
	ReceiveAllowed:     true,
}}

// sources has, for each attribute, the layer that decides it so far.
type sources [attributeCount]*layer

// add puts a layer, which may be nil, beneath those added before.
func (s *sources) add(l *layer) {
	if l == nil {
		return
	}
	for i, stated := range l.states {
		if stated && s[i] == nil {
			s[i] = l
		}
	}
}

func (s *sources) of(attribute int) *layer { return cmp.Or(s[attribute], builtIn) }

func (s *sources) attributes() Attributes {
	most := s.of(attrMaxReliability).values.MaxReliability
	return Attributes{
		// An entry that only lowers the maximum must not refuse the messages that ask for nothing.
		DefaultReliability: min(s.of(attrDefaultReliability).values.DefaultReliability, most),
		MaxReliability:     most,
		ProducerOverride:   s.of(attrProducerOverride).values.ProducerOverride,
		Priority:           s.of(attrPriority).values.Priority,
		SendAllowed:        s.of(attrSendAllowed).values.SendAllowed,
		ReceiveAllowed:     s.of(attrReceiveAllowed).values.ReceiveAllowed,
		RFH2:               s.of(attrRFH2).values.RFH2,
	}
}

// buildLayer reads the attributes of the entry at that origin.
func (d *document) buildLayer(s *attributeSpec, at origin) *layer {
	l := &layer{entry: at.path, values: Attributes{
		DefaultReliability: message.Level(s.DefaultReliability),
		MaxReliability:     message.Level(s.MaxReliability),
		ProducerOverride:   bool(s.ProducerOverride),
		Priority:           int(s.Priority),
		SendAllowed:        bool(s.SendAllowed),
		ReceiveAllowed:     bool(s.ReceiveAllowed),
		RFH2:               bool(s.RFH2),
	}}
	fields := [attributeCount]any{
		&s.DefaultReliability, &s.MaxReliability, &s.ProducerOverride, &s.Priority, &s.SendAllowed, &s.ReceiveAllowed, &s.RFH2,
	}
	for i, field := range fields {
		l.states[i] = d.has(field)
	}
	if s.MaxReliability != 0 && s.DefaultReliability > s.MaxReliability {
		d.report(d.origins[&s.DefaultReliability], `"%s" is above max-reliability, %s; lower the one or raise the other`,
			l.values.DefaultReliability, l.values.MaxReliability)
	}
	return l
}

// state gives a definition the attributes of its own entry.
func (q *Queue) state(l *layer) {
	var s sources
	s.add(l)
	q.stated, q.Attributes = l, s.attributes()
}

// MaySend returns nil if messages may be sent on this route, and otherwise says which entry forbids it.
func (r *Route) MaySend() error {
	if r.SendAllowed {
		return nil
	}
	return fmt.Errorf(`sending to %s on bus %s is not allowed: %s has "send-allowed: false"`,
		quote(r.Destination), r.Bus, r.sendSource)
}

// Level gives the reliability of a message on this route, or an error if the destination refuses it. asked is the
// level that the message's own header implies, or 0.
func (r Route) Level(asked message.Level) (message.Level, error) {
	level := r.DefaultReliability
	if r.ProducerOverride {
		level = cmp.Or(r.option, asked, level)
	}
	if err := r.Admits(level); err != nil {
		return 0, err
	}
	return level, nil
}

// Admits returns an error if a message's level is above the route's max-reliability.
func (r *Route) Admits(level message.Level) error {
	if level > r.MaxReliability {
		return fmt.Errorf("the message is %s, but the max-reliability of %s is %s", level, quote(r.Destination), r.MaxReliability)
	}
	return nil
}
