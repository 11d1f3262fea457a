package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"busway/internal/auth"
	"busway/internal/load"
	"busway/test/pki"
)

// securityFile has two pairs of linked buses, which differ only in the keys that take the place of %s.
const securityFile = `
bus: Near%[1]s
engines: {A%[1]s: {address: "$A%[1]s"}}
queues: {` + localQueue + `: {}}
foreign-buses: {Far%[1]s: {link: {gateway: A%[1]s, remote: "$B%[1]s"}}}
%[2]s
---
bus: Far%[1]s
engines: {B%[1]s: {address: "$B%[1]s"}}
queues: {` + inboundQueue + `: {}}
foreign-buses: {Near%[1]s: {link: {gateway: B%[1]s}}}
%[3]s
`

const securityKeys = `
tls: {cert: %[1]s.pem, key: %[1]s.key, ca: ca.pem}
users: {bench: {password: "HASH", groups: [load]}}
roles:
  connector: [load]
  sender: {"*": [load, NearTLS], "*@*": [load]}
  receiver: {"*": [load]}`

// studyTLS has plain buses, and buses with TLS, passwords and roles, take turns.
func studyTLS(ctx context.Context, l *lab, p plan) (string, error) {
	s, ca, err := securedSite(ctx, l)
	if err != nil {
		return "", err
	}
	defer s.remove()
	if err := s.start(ctx, "APlain", "BPlain", "ATLS", "BTLS"); err != nil {
		return "", err
	}
	url := func(engine string) string { return "amqps://bench:bench@" + s.address(engine) }
	rows := [][]string{append(rateColumns("route"), "share")}
	for _, way := range []struct{ title, to, queue string }{{"one engine", "A", localQueue}, {"one link", "B", inboundQueue}} {
		address := func(kind string) string {
			return way.queue + "@" + map[string]string{"A": "Near", "B": "Far"}[way.to] + kind
		}
		plain := newSeries(ctx, p, pipelined(oneEngine), s.between("APlain", address("Plain"), way.to+"Plain", way.queue))
		secure := newSeries(ctx, p, pipelined(oneEngine),
			load.AMQP{URL: url("ATLS"), Address: address("TLS"), ReceiveURL: url(way.to + "TLS"), ReceiveAddress: way.queue, TLS: ca.Client()})
		if err := takeTurns(ctx, p, plain, secure); err != nil {
			return "", err
		}
		rows = append(rows, append(plain.cells(way.title+", plain"), ""),
			append(secure.cells(way.title+", TLS and roles"), fmt.Sprintf("%.0f%%", 100*secure.rate()/plain.rate())))
	}
	return table(rows), nil
}

func securedSite(ctx context.Context, l *lab) (*site, *pki.Authority, error) {
	hash, err := auth.Hash("bench")
	if err := errors.Join(err, os.MkdirAll(l.Path("tls"), 0o700)); err != nil {
		return nil, nil, err
	}
	ca := pki.NewAuthority(l.Path("tls"), "ca")
	ca.Issue("near", "NearTLS")
	ca.Issue("far", "FarTLS")
	s, err := siteOf(ctx, l, "tls", fmt.Sprintf(securityFile, "Plain", "", "")+"---"+
		fmt.Sprintf(securityFile, "TLS", fmt.Sprintf(securityKeys, "near"), fmt.Sprintf(securityKeys, "far")))
	if err != nil {
		return nil, nil, err
	}
	// The hash goes in last, since siteOf would take its dollars for addresses.
	file, err := os.ReadFile(l.Path("tls", "buses.yaml"))
	return s, ca, errors.Join(err, l.Write("tls/buses.yaml", strings.ReplaceAll(string(file), "HASH", hash)))
}
