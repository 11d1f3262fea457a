// Package admin serves an engine's HTTP API, and answers for the whole bus by asking the other engines. It knows
// nothing of listeners, or of how the answers are shown.
package admin

import (
	"context"

	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/mq"
	"busway/internal/peer"
)

// Admin is one engine's share of administering its bus.
type Admin struct {
	Engine  *engine.Engine
	Peers   *peer.Door
	Bridges Bridges
	Host    Host
	Guard   *auth.Guard
}

// A Host is the server that runs the engine.
type Host interface {
	// Reload reads the bus files again, puts them in force unless dryRun, and returns the changes.
	Reload(ctx context.Context, dryRun bool) ([]string, error)
	// Snapshot sets aside the store as it is.
	Snapshot(context.Context) error
	// KeepSnapshot makes a backup of that under a folder, and returns its own. With "", it only discards it.
	KeepSnapshot(ctx context.Context, under string) (string, error)
}

// Bridges are the links to IBM MQ and to other brokers that the engine is the gateway for.
type Bridges interface {
	States() []engine.LinkState
	// MQ returns nil unless the link to a bus is an MQ link.
	MQ(bus string) *mq.Link
}
