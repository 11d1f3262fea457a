package peer

import (
	"fmt"
	"strings"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
)

// protocolVersion is the version of all that engines say to each other.
const protocolVersion uint64 = 1

// The properties of an engine's open frame, of the links of its channels, and of its errors.
const (
	protocolKey wire.Symbol = "busway:protocol"
	busKey      wire.Symbol = "busway:bus"
	engineKey   wire.Symbol = "busway:engine"
	runKey      wire.Symbol = "busway:run"
	digestKey   wire.Symbol = "busway:digest"
	purposeKey  wire.Symbol = "busway:purpose"
	causeKey    wire.Symbol = "busway:cause"
	toBusKey    wire.Symbol = "busway:to-bus"
)

// maxNameSize bounds the names that a peer gives itself, in bytes.
const maxNameSize = 256

// A greeting is how an engine introduces itself.
type greeting struct {
	engine.Source
	run    uint64
	digest string // of its bus file
}

func (d *Door) greeting() greeting {
	e := d.Engine
	return greeting{engine.Source{Engine: e.Self.Name, Bus: e.Bus().Name}, e.Run(), e.Bus().Digest}
}

func (g greeting) properties() wire.Map {
	return wire.Map{
		{Key: protocolKey, Value: protocolVersion},
		{Key: busKey, Value: g.Bus},
		{Key: engineKey, Value: g.Engine},
		{Key: runKey, Value: g.run},
		{Key: digestKey, Value: g.digest},
	}
}

func property[T any](properties wire.Map, key wire.Symbol) T {
	v, _ := properties.Get(key).(T)
	return v
}

func readGreeting(properties wire.Map) (greeting, error) {
	g := greeting{
		Source: engine.Source{Engine: property[string](properties, engineKey), Bus: property[string](properties, busKey)},
		run:    property[uint64](properties, runKey),
		digest: property[string](properties, digestKey),
	}
	switch version := property[uint64](properties, protocolKey); {
	case version == 0:
		return g, fmt.Errorf("it is not a Busway engine")
	case version != protocolVersion:
		return g, fmt.Errorf("one end speaks version %d of the protocol between engines, and the other %d", version, protocolVersion)
	case g.Engine == "" || len(g.Engine) > maxNameSize || len(g.Bus) > maxNameSize || strings.ContainsAny(g.Engine+g.Bus, " @"):
		return g, fmt.Errorf("it gives no valid name")
	}
	return g, nil
}

// IsEngine reports whether an accepted connection says that it is from an engine, and not from an application.
func IsEngine(conn *amqp.Conn) bool { return conn.Peer().Properties.Get(protocolKey) != nil }

// peerOf returns the peer that a greeting is from.
func (d *Door) peerOf(g greeting) engine.Peer {
	if g.Bus != d.Engine.Bus().Name {
		return engine.Peer{Name: g.Bus, Foreign: true}
	}
	return engine.Peer{Name: g.Engine}
}
