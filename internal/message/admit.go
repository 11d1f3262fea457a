package message

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"

	"busway/internal/amqp/wire"
)

// Annotations that Qpid JMS sets. The first is on all its messages.
const (
	jmsTypeAnnotation        = "x-opt-jms-msg-type"
	jmsDestinationAnnotation = "x-opt-jms-dest"
	jmsReplyToAnnotation     = "x-opt-jms-reply-to"
	deliveryAtAnnotation     = "x-opt-delivery-time"
)

// The kinds of destination in those.
const (
	jmsQueue = 0
	jmsTopic = 1
)

// Wishes are what an application's message says about its own routing. To aliases the message.
type Wishes struct {
	To          []byte
	ToTopic     bool   // it marks To as a topic
	UserID      []byte // encoded: who it says that it is from
	HasReplyTo  bool
	HasPriority bool  // it states one, as every JMS message is taken to
	Level       Level // what its header implies; 0 if it leaves that to the destination
}

// Admit makes a message of the bytes that an application sent, which it keeps. whole says that they are all there;
// otherwise the error may be ErrHeadIncomplete. The level is left for the route to decide.
func Admit(data []byte, whole bool, now int64) (Message, Wishes, error) {
	m, w := Message{Data: data, Priority: DefaultPriority, Arrived: now}, Wishes{}
	s, err := split(data, whole)
	switch {
	case err != nil:
		return m, w, err
	case len(data)-len(s.body) > MaxHeadSize:
		return m, w, fmt.Errorf("the sections before the body take more than %d bytes", MaxHeadSize)
	case whole:
		err = checkBody(s.body)
	}

	counted, headerErr := s.readHeader(&m, &w)
	forged, annotationsErr := s.readAnnotations(&m, &w)
	if err := errors.Join(err, headerErr, annotationsErr, s.readProperties(&m, &w), s.checkAppProperties()); err != nil {
		return m, w, err
	}

	// What earlier hops wrote on the message says nothing of this journey, and what only the bus writes must not be forged.
	if counted {
		s.head[headerSection] = s.appendList(nil, headerSection, [][]byte{fieldDeliveryCount: wire.AppendUint(nil, 0)})
	}
	if forged {
		s.head[annotationsSection] = wire.EndMap(s.beginMap(nil, annotationsSection, isBusAnnotation))
	}
	if counted || forged || s.head[deliveryAnnotationsSection] != nil {
		s.head[deliveryAnnotationsSection] = nil
		m.Data = s.join()
	}
	if len(m.Data) == 0 {
		return m, w, errors.New("it has no sections")
	}
	return m, w, nil
}

// From reports whether the message gives no user ID, or that one.
func (w *Wishes) From(user string) bool {
	r := wire.NewReader(w.UserID)
	if w.UserID == nil || r.Null() {
		return true
	}
	id := r.Binary()
	return r.Err() == nil && (len(id) == 0 || string(id) == user)
}

func isBusAnnotation(key []byte) bool {
	return isRouteAnnotation(key) || isRetryAnnotation(key) || string(key) == MQAnnotation
}

func groupHash(name []byte) uint32 {
	if len(name) == 0 {
		return 0
	}
	return max(crc32.ChecksumIEEE(name), 1)
}

func (s *sections) readHeader(m *Message, w *Wishes) (counted bool, err error) {
	r := s.enter(headerSection)
	if !r.Null() {
		w.Level = ExpressNonpersistent
		if r.Bool() {
			w.Level = AssuredPersistent
		}
	}
	if !r.Null() {
		m.Priority, w.HasPriority = min(r.Ubyte(), MaxPriority), true
	}
	if ttl := r.Uint(); ttl != 0 {
		m.Expires = m.Arrived + int64(ttl)
	}
	r.Skip()
	return r.Uint() != 0, r.Err()
}

func (s *sections) readAnnotations(m *Message, w *Wishes) (forged bool, err error) {
	r := s.enter(annotationsSection)
	for r.More() {
		key, value := keyText(r.Raw()), wire.NewReader(r.Raw())
		switch string(key) {
		case RouteAnnotation, MQAnnotation, retryAnnotation:
			forged = true
		case jmsTypeAnnotation:
			// Qpid JMS leaves the header out of a non-persistent message.
			w.Level, w.HasPriority = cmp.Or(w.Level, ExpressNonpersistent), true
		case jmsDestinationAnnotation:
			w.ToTopic = value.Byte() == jmsTopic
		case deliveryAtAnnotation:
			if at := value.Timestamp(); at > m.Arrived {
				m.NotBefore = min(at, latest)
			} else if value.Err() != nil {
				return forged, fmt.Errorf("%s: %w", deliveryAtAnnotation, value.Err())
			}
		}
	}
	return forged, r.Err()
}

func (s *sections) readProperties(m *Message, w *Wishes) error {
	r := s.enter(propertiesSection)
	for field := 0; r.More(); field++ {
		switch field {
		case fieldUserID:
			w.UserID = r.Raw()
		case fieldTo:
			w.To = r.Text()
		case fieldReplyTo:
			w.HasReplyTo = r.Text() != nil
		case fieldGroupID:
			m.Group = groupHash(r.Text())
		case fieldAbsoluteExpiry:
			// A time to live wins, because it does not depend on the sender's clock.
			if at := r.Timestamp(); at != 0 && m.Expires == 0 {
				m.Expires = min(max(at, 1), latest)
			}
		default:
			r.Skip()
		}
	}
	return r.Err()
}

func (s *sections) checkAppProperties() error {
	r := s.enter(appPropertiesSection)
	for r.More() {
		r.Skip()
	}
	return r.Err()
}
