package message

import (
	"bytes"
	"math"

	"busway/internal/amqp/wire"
	"busway/internal/codec"
)

// MaxHops is the most streams that a message may cross. Past it, the message is taken to be in a loop.
const MaxHops = 32

// RouteAnnotation is the message annotation in which a consumer finds the engines that a message passed: a list of
// [engine@bus, time of arrival there].
const RouteAnnotation = "x-opt-busway-route"

func isRouteAnnotation(key []byte) bool { return string(key) == RouteAnnotation }

// Path returns the names of the engines that the message has left, in order.
func (m *Message) Path() (engines []string) {
	for r := codec.NewReader(m.Route); r.More(); r.Int() {
		engines = append(engines, r.Text())
	}
	return engines
}

// Arrivals returns when it arrived on each of those, by that engine's clock.
func (m *Message) Arrivals() (times []int64) {
	for r := codec.NewReader(m.Route); r.More(); {
		r.Bytes()
		times = append(times, r.Int())
	}
	return times
}

// HasLeft reports whether the message has been on an engine of the given bus.
func (m *Message) HasLeft(bus string) bool {
	for r := codec.NewReader(m.Route); r.More(); r.Int() {
		if engine := r.Bytes(); string(engine[bytes.LastIndexByte(engine, '@')+1:]) == bus {
			return true
		}
	}
	return false
}

// Deliver returns the message as a consumer gets it from the given engine: head, appended to b, then rest, then the
// tail. Only the header and the annotations change; the bare message stays as it was sent.
func (m *Message) Deliver(b []byte, engine string, deliveries uint32, now int64) (head, rest []byte) {
	newHeader := deliveries != 0 || m.Expires != 0
	if !newHeader && len(m.Route) == 0 {
		return b, m.Data
	}
	s := m.sections()
	rest = m.Data[len(s.head[headerSection]):]
	if newHeader {
		var count, ttl [5]byte
		fields := [...][]byte{fieldDeliveryCount: wire.AppendUint(count[:0], deliveries)}
		if left := max(m.Expires-now, 1); m.Expires != 0 && left <= math.MaxUint32 {
			fields[fieldTTL] = wire.AppendUint(ttl[:0], uint32(left))
		}
		b = s.appendList(b, headerSection, fields[:])
	} else {
		b = append(b, s.head[headerSection]...)
	}
	if len(m.Route) == 0 {
		return b, rest
	}
	b, mark, pairs := s.beginMap(b, annotationsSection, isRouteAnnotation)
	b = m.appendRoute(wire.AppendSymbol(b, RouteAnnotation), engine)
	return wire.EndMap(b, mark, pairs+1), rest[len(s.head[deliveryAnnotationsSection])+len(s.head[annotationsSection]):]
}

func (m *Message) appendRoute(b []byte, engine string) []byte {
	b, mark := wire.BeginList(b)
	hops := 1
	for r := codec.NewReader(m.Route); r.More(); hops++ {
		b = appendRouteHop(b, r.Bytes(), r.Int())
	}
	return wire.EndList(appendRouteHop(b, engine, m.Arrived), mark, hops)
}

func appendRouteHop[T string | []byte](b []byte, engine T, arrived int64) []byte {
	b, mark := wire.BeginList(b)
	return wire.EndList(wire.AppendTimestamp(wire.AppendString(b, engine), arrived), mark, 2)
}
