package engine

import (
	"errors"
	"fmt"
	"hash/crc64"
	"strings"
	"time"

	"busway/internal/remote"
)

// clientIDTimeout is how long a connection waits to hear whether another engine has its client ID.
const clientIDTimeout = 2 * time.Second

type clientState struct {
	clients     map[string]clientUse // by ID
	connected   map[*Client]bool
	wasDraining bool // when they were last told

	feeds      map[*followingFeed]bool
	feedsStale bool // the place of one may have changed
}

func newClientState() clientState {
	return clientState{clients: map[string]clientUse{}, connected: map[*Client]bool{}, feeds: map[*followingFeed]bool{}}
}

// A Client is one connection of an application.
type Client struct {
	ID   string
	Sole bool // it wants no other connection to have its ID
	// Wake is called once a second while the engine is draining, and once after.
	Wake func()

	publisher uint64
}

// clientUse is the connections that have one ID.
type clientUse struct {
	connections int
	sole        bool
}

var publisherTable = crc64.MakeTable(crc64.ECMA)

// publisherOf returns what stands for a client ID in a publication.
func publisherOf(id string) uint64 { return crc64.Checksum([]byte(id), publisherTable) | 1 }

// Connect registers a client, and calls done, with an error if its ID is in use. Only after nil, Disconnect follows.
// An engine that cannot be reached is taken not to have the ID.
func (e *Engine) Connect(c *Client, done func(error)) {
	use := e.clients[c.ID]
	if use.sole || c.Sole && use.connections > 0 {
		done(e.clientIDInUse(c.ID))
		return
	}
	// It is registered before the others are asked, so of two that race, at least one finds the other.
	c.publisher, e.clients[c.ID] = publisherOf(c.ID), clientUse{use.connections + 1, c.Sole}
	e.connected[c] = true
	// Qpid JMS makes up an ID that starts like this, around a UUID, when the application sets none.
	generated := strings.HasPrefix(c.ID, "ID:") && len(c.ID) > len("ID:")+36
	if !c.Sole || generated || len(e.requesters) == 0 {
		done(nil)
		return
	}
	unanswered := len(e.requesters)
	finish := func(err error) {
		if unanswered >= 0 {
			if unanswered = -1; err != nil {
				e.Disconnect(c)
			}
			done(err)
		}
	}
	e.After(clientIDTimeout, func() { finish(nil) })
	for _, r := range e.requesters {
		r.ask(remote.Note{Kind: remote.ClientID, Detail: []byte(c.ID)}, func(_ remote.Reply, err error) {
			if errors.Is(err, ErrInUse) {
				finish(err)
			} else if unanswered == 1 {
				finish(nil)
			}
			unanswered--
		})
	}
}

// Disconnect frees a client's ID.
func (e *Engine) Disconnect(c *Client) {
	delete(e.connected, c)
	use := e.clients[c.ID]
	if use.connections--; use.connections == 0 {
		delete(e.clients, c.ID)
	} else {
		e.clients[c.ID] = use
	}
}

func (e *Engine) clientIDInUse(id string) error {
	return fmt.Errorf("the client ID %q is %w on %s", id, ErrInUse, e.Self.Name)
}
