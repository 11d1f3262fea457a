package security

import (
	"fmt"
	"testing"
)

// In routing, a message's body is the address that a mediation gives it, after a number.
const routing = `
bus: Shop
tls: {cert: Shop.pem, key: Shop.key, ca: ca.pem}
engines:
  A: {address: PORT1, admin: PORT11}
  B: {address: PORT2}
queues:
  plain: {member: A, exception: refused}
  trusted: {member: A, exception: refused}
  chain: {member: B, exception: refused}
  screened: {member: A}
  public: {member: A}
  vault: {member: A}
  refused: {member: A}
aliases: {safe: {target: vault}}
mediations:
  plain: {member: A, steps: [{route: "text.split(' ')[1]"}]}
  trusted: {member: A, user: router, steps: [{route: "text.split(' ')[1]"}]}
  chain: {member: B, steps: [{route: "'plain'"}]}
  screened: {member: A, external: true}
foreign-buses:
  Far: {link: {gateway: B, remote: PORT3}}
roles:
  connector: [AllAuthenticated]
  sender: {plain: [alice, Far], trusted: [alice, Far], chain: [alice, Far], screened: [alice, Far], public: [alice, Far], vault: [router]}
  receiver: {"*": [root]}
  admin: [root]
---
bus: Far
tls: {cert: Far.pem, key: Far.key, ca: ca.pem}
engines: {F: {address: PORT3}}
foreign-buses:
  Shop: {link: {gateway: F}}
`

func TestAMediationRoutesOnlyWhereItsSenderOrUserMaySend(t *testing.T) {
	t.Parallel()
	l := run(t, routing)
	w := l.watch("A", "public", "vault", "screened", "refused")
	// At F, it is the link's user that counts.
	for _, engine := range []string{"A", "B", "F"} {
		a := l.connect(engine, l.certificate("alice"))
		for i, c := range []struct{ mediation, route, arrives string }{
			{"plain", "public", "public"},
			{"plain", "vault", ""},
			{"plain", "safe", ""},
			{"plain", "q@Far", ""},
			{"plain", "screened?point=mediation", ""},
			{"chain", "public", "public"},
			{"chain", "vault", ""},
			{"trusted", "vault", "vault"},
			{"trusted", "public", ""},
		} {
			body := fmt.Sprintf("%s%d %s", engine, i, c.route)
			if check(t, a.send(c.mediation+"@Shop", text(body))); c.arrives == "" {
				w.expectRefused(body)
			} else {
				w.expect(body, c.arrives)
			}
		}
	}
}

func TestAMediationPointKeepsItsSendersThroughARestart(t *testing.T) {
	t.Parallel()
	l := run(t, edit(routing, `plain: {member: A, steps: [{route: "text.split(' ')[1]"}]}`, "plain: {member: A, external: true}"))
	a := l.connect("A", l.certificate("alice"))
	check(t, a.send("plain", text("1 vault")))
	check(t, a.send("plain", text("2 public")))
	l.rewrite(routing)
	l.restart("A")
	w := l.watch("A", "public", "vault", "refused")
	w.expectRefused("1 vault")
	w.expect("2 public", "public")
}

func TestFailingOntoAMediatedExceptionDestinationOpensNoDoor(t *testing.T) {
	t.Parallel()
	file := edit(routing, "public: {member: A}", "public: {member: A, exception: plain}", `receiver: {"*": [root]}`, `receiver: {"*": [root], public: [alice]}`)
	l := run(t, file)
	w, a := l.watch("A", "vault", "refused"), l.connect("A", l.certificate("alice"))
	fail := func(body string) {
		check(t, a.send("public", text(body)))
		r := must(a.NewReceiver(a.ctx, "public", nil))
		check(t, r.RejectMessage(a.ctx, must(r.Receive(a.ctx, nil)), nil))
		check(t, r.Close(a.ctx))
	}
	fail("1 vault")
	w.expectRefused("1 vault")
	l.reload("A", edit(file, "exception: plain", "exception: trusted"))
	fail("2 vault")
	w.expect("2 vault", "vault")
}
