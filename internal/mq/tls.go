package mq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"busway/internal/auth"
)

func (l *Link) claim() auth.Claim { return l.definition.ClaimOf(l.definition.Bus) }

// uphold ends a connection when the queue manager's proof no longer holds.
func (l *Link) uphold(party *auth.Party, c *conn) (stop func()) {
	return l.Guard.Uphold(func() error { return party.Proves(l.claim()) }, c.cancel)
}

// secure starts TLS on a connection to the address of some links' receiver channels, unless those are insecure. The bus
// file makes them agree on that. On an error, socket is closed.
func secure(ctx context.Context, guard *auth.Guard, socket net.Conn, links []*Link) (net.Conn, *auth.Party, error) {
	if slices.ContainsFunc(links, func(l *Link) bool { return l.definition.Insecure }) {
		return socket, guard.Stranger(socket), nil
	}
	secured, party, err := guard.Accept(ctx, socket)
	if err != nil {
		guard.Refused(socket.RemoteAddr().String(), fmt.Errorf("an MQ channel's TLS: %w", err))
		return nil, nil, errors.Join(err, socket.Close())
	}
	return secured, party, nil
}

func (s *sender) dial(ctx context.Context, address string) (net.Conn, *auth.Party, error) {
	socket, err := s.link.Dial(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return s.link.Guard.Call(ctx, socket, address, serverName(s.name), s.link.claim())
}

// serverName returns how TLS names a channel, by which a queue manager picks its certificate.
func serverName(channel string) string {
	var b strings.Builder
	for _, c := range []byte(channel) {
		if 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' {
			b.WriteString(strings.ToLower(string(c)))
		} else {
			fmt.Fprintf(&b, "%02x-", c)
		}
	}
	return b.String() + ".chl.mq.ibm.com"
}
