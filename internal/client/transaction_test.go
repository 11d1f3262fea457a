package client_test

import (
	"errors"
	"slices"
	"testing"

	"busway/internal/client"
	"busway/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startEngine(t *testing.T) *rig.Rig {
	r := rig.New(t, `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672}
queues:
  in: {}
  out: {}
  volatile: {max-reliability: express-nonpersistent, default-reliability: express-nonpersistent}
`)
	r.StartAll()
	return r
}

func wantBrowsed(t *testing.T, url, address string, want ...string) {
	t.Helper()
	ctx := rig.Context(t)
	browser := must(client.NewReceiver(ctx, url, address, client.ReceiverOptions{Browse: true}))(t)
	var got []string
	for {
		messages, err := browser.Fetch(ctx)
		if errors.Is(err, client.ErrEnd) {
			break
		}
		check(t, err)
		for _, m := range messages {
			got = append(got, string(must(client.DecodeBody(m))(t).Bytes))
		}
		browser.Accept(len(messages))
	}
	if check(t, browser.Close()); !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", address, got, want)
	}
}

func TestAMoveIsCommittedOrRolledBackWhole(t *testing.T) {
	url, ctx := startEngine(t).URL("ME1"), rig.Context(t)
	rig.Busway(t, "send", "in", "m", "--url", url)
	conn := must(client.Dial(ctx, url, client.ConnOptions{}))(t)
	transactions := must(conn.Transact(ctx))(t)
	in, out := must(conn.Receiver(ctx, "in", client.ReceiverOptions{}))(t), must(conn.Sender(ctx, "out", client.SenderOptions{Window: 1}))(t)

	for attempt, end := range []func() error{
		func() error { return transactions.Rollback(ctx) },
		func() error { return transactions.Commit(ctx) },
	} {
		wantBrowsed(t, url, "out")
		if m := must(client.Decode(must(in.Fetch(ctx))(t)[0]))(t); int(m.DeliveryCount) != attempt {
			t.Errorf("attempt %d has delivery count %d", attempt, m.DeliveryCount)
		}
		in.Accept(1)
		check(t, out.Send(ctx, &client.Outgoing{Durable: true, Body: []byte("moved")}))
		check(t, end())
	}
	check(t, conn.Close())
	wantBrowsed(t, url, "in")
	wantBrowsed(t, url, "out", "moved")
}

func TestARefusedSendFailsTheCommit(t *testing.T) {
	r, ctx := startEngine(t), rig.Context(t)
	conn := must(client.Dial(ctx, r.URL("ME1"), client.ConnOptions{}))(t)
	defer func() { _ = conn.Close() }()
	transactions := must(conn.Transact(ctx))(t)
	for _, address := range []string{"out", "volatile"} {
		sender := must(conn.Sender(ctx, address, client.SenderOptions{Window: 1}))(t)
		check(t, sender.Send(ctx, &client.Outgoing{Durable: true}))
	}
	if err := transactions.Commit(ctx); !errors.Is(err, client.ErrRolledBack) {
		t.Errorf("with a refused send: %v", err)
	}
	wantBrowsed(t, r.URL("ME1"), "out")
}
