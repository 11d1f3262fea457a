package security

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/client"
	"busway/test/rig"
)

// A rawSender sends bytes as one message, and passes on the outcome.
type rawSender struct {
	data    []byte
	outcome chan error
}

func (s *rawSender) Attach(*amqp.Link)                  {}
func (s *rawSender) BatchEnd()                          {}
func (s *rawSender) Attached(*amqp.Link)                {}
func (s *rawSender) Transfer(*amqp.Link, amqp.Fragment) {}
func (s *rawSender) Ended(*amqp.Link, amqp.Ending)      {}
func (s *rawSender) Pump()                              {}

func (s *rawSender) Flow(l *amqp.Link) {
	if s.data != nil && l.Credit() > 0 {
		l.Send(amqp.SendOptions{Token: s}, s.data)
		s.data = nil
	}
}

func (s *rawSender) Outcome(_ *amqp.Link, o amqp.Outcome) {
	if o.State.Error != nil {
		s.outcome <- o.State.Error
	}
	close(s.outcome)
}

func (l *lab) sendRaw(who login, address string, data []byte) error {
	conn := must(client.Connect(rig.Context(l.t), who.url("amqp", l.engines["A"].Address), client.ConnOptions{TLS: l.tls(who)}))
	defer conn.Close(nil)
	s := &rawSender{data, make(chan error, 1)}
	conn.Do(func() {
		must(must(conn.Begin()).Attach(wire.Attach{Name: "raw", Role: wire.Sender, Source: &wire.Source{}, Target: &wire.Target{Address: address}}, s))
	})
	go func() { _ = conn.Serve(s) }() // the outcome is what counts
	return rig.Receive(l.t, "the outcome", s.outcome)
}

// compound encodes a list, map or array whose size covers its content, whatever its count says.
func compound(code byte, count uint32, content ...[]byte) []byte {
	all := slices.Concat(content...)
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{code}, uint32(4+len(all))), count), all...)
}

func section(descriptor uint64, value []byte) []byte {
	return append(wire.AppendDescriptor(nil, descriptor), value...)
}

// Clients read a list by its count and ignore its size, and take sections in any order.
func TestNoUserIDCanBeHiddenInAMessage(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	null := []byte{wire.CodeNull}
	hidden := section(wire.DescProperties, compound(wire.CodeList32, 2, null, wire.AppendBinary(nil, []byte("bob"))))
	small, large := wire.AppendBinary(nil, []byte("x")), wire.AppendBinary(nil, make([]byte, 200<<10))
	body := section(wire.DescData, small)
	for name, data := range map[string][]byte{
		"after a body":       slices.Concat(body, hidden),
		"after a large body": slices.Concat(section(wire.DescData, large), hidden),
		"in a list":          section(wire.DescValue, compound(wire.CodeList32, 1, small, hidden)),
		"in a large list":    section(wire.DescValue, compound(wire.CodeList32, 1, large, hidden)),
		"in an inner list":   section(wire.DescValue, compound(wire.CodeList32, 1, compound(wire.CodeList32, 0, hidden))),
		"in an array":        section(wire.DescValue, compound(wire.CodeArray32, 1, []byte{wire.CodeUbyte, 1}, hidden)),
		"in a header":        slices.Concat(section(wire.DescHeader, compound(wire.CodeList32, 0, hidden)), body),
		"in a footer":        slices.Concat(body, section(wire.DescFooter, compound(wire.CodeMap32, 0, hidden))),
		"in properties":      slices.Concat(section(wire.DescApplicationProperties, compound(wire.CodeMap32, 0, hidden)), body),
	} {
		var m stock.Message
		if err := m.UnmarshalBinary(data); err != nil || m.Properties == nil || string(m.Properties.UserID) != "bob" {
			t.Errorf("%s: go-amqp would not be deceived (%v)", name, err)
		}
		refused(t, "a user ID "+name, l.sendRaw(password("alice"), "q", data), "malformed message")
	}

	a := l.connect("A", password("alice"))
	values := []any{nil, true, 1.5, time.Unix(1, 0), stock.UUID{1}, stock.Symbol("s"), []byte{}, []any{}, map[string]any{"k": []any{1, "v"}},
		[]int32{}, []int32{1, 1 << 20}, []bool{true}, []string{"a", strings.Repeat("b", 300)}, []stock.Symbol{"a"}, []stock.UUID{{1}}, [][]byte{{1}}}
	for _, copies := range []int{1, 1000} {
		check(t, a.send("q", &stock.Message{Value: slices.Repeat(values, copies), Footer: stock.Annotations{"x-k": 1}}))
	}
}
