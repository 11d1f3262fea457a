package app

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/topology"
)

// evictionPatience is how long an application has to answer the detach of a link that has lost its role.
const evictionPatience = 10 * time.Second

// userOf returns who an application is, if it may connect. That is topology.Everyone if it has not logged in, and "" on a
// bus that checks no identities.
func userOf(party *auth.Party, e *engine.Engine) (string, error) {
	user, err := party.User()
	if err != nil {
		return "", fmt.Errorf("%w: %w", topology.ErrDenied, err)
	} else if party.Checked() {
		user = cmp.Or(user, topology.Everyone)
	}
	return user, e.Bus().May(user, topology.Connector)
}

// MayConnect reports whether a party would be let in as an application.
func MayConnect(party *auth.Party, e *engine.Engine) bool {
	_, err := userOf(party, e)
	return err == nil
}

// recheck ends the connection, or those of its links, that the bus file in force would not let start.
func (c *connection) recheck() {
	switch user, err := userOf(c.party, c.engine); {
	case errors.Is(err, auth.ErrPasswordChanged), err == nil && user != c.user:
		// Unlike a refusal, this has a client with failover log in again.
		c.conn.CloseLocked(wire.Errorf(wire.CondConnectionForced, "the users of the bus have changed; log in again"))
	case err != nil:
		c.conn.CloseLocked(amqpError(err))
	default:
		for l, allowed := range c.rights {
			if err := allowed(); errors.Is(err, topology.ErrDenied) {
				c.evict(l, amqpError(err))
			}
		}
	}
}

// evict detaches a link. It keeps its messages until the application answers, so one that does not is disconnected.
func (c *connection) evict(l *amqp.Link, why *wire.Error) {
	l.Detach(true, why) // go-amqp hangs on a detach that does not close
	time.AfterFunc(evictionPatience, func() {
		c.conn.Do(func() {
			if c.rights[l] != nil {
				c.conn.CloseLocked(why)
			}
		})
	})
}

// refused logs an error that is for want of a role, and returns any error.
func (c *connection) refused(err error) error {
	if errors.Is(err, topology.ErrDenied) {
		c.guard.Refused(c.party.Address(), err)
	}
	return err
}

// allowed checks a producer's route as the bus file in force has it.
func (p *producer) allowed() error {
	route, _ := p.c.engine.Current(p.route)
	return p.c.engine.Bus().MaySend(p.c.user, route)
}

// authorise checks a message, and marks it as its user's. A route is checked once for each bus file.
func (p *producer) authorise(o *engine.Outgoing, w *message.Wishes) error {
	c := p.c
	if o.Message.Sender = cmp.Or(c.user, topology.Everyone); p.authorised != o.Route {
		if err := c.engine.Bus().MaySend(c.user, o.Route); err != nil {
			return c.refused(err)
		}
		p.authorised = o.Route
	}
	if c.user != "" && !w.From(c.user) {
		return c.refused(fmt.Errorf("%w: a message's user ID must be empty, or %q, who sends it", topology.ErrDenied, c.user))
	}
	return nil
}

// allowed checks what a consumer has got. One that resumes a subscription learns that from its answer.
func (r *consumer) allowed() error { return r.c.engine.MayConsume(r.request) }
