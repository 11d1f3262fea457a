package security

import (
	"context"
	"crypto/tls"
	"net"

	"busway/internal/admin/api"
	"busway/test/pki"
	"busway/test/qmgr"
)

// manager is startManager behind mutual TLS.
func (l *lab) manager(engine string, id pki.Identity) *qmgr.Manager {
	l.t.Helper()
	config := l.tls(showing(id))
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	return l.startManager(engine, qmgr.Config{
		Listen: func(_ context.Context, at string) (net.Listener, error) { return tls.Listen("tcp", at, config) },
		Dial: func(ctx context.Context, to string) (net.Conn, error) {
			return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", to)
		}})
}

// startManager runs the queue manager QM at PORT90, with a queue Q and the channels of an engine's script.
func (l *lab) startManager(engine string, c qmgr.Config) *qmgr.Manager {
	l.t.Helper()
	c.Name, c.Coding, c.Address = "QM", qmgr.PC, l.fill("PORT90")
	m := qmgr.New(c)
	check(l.t, m.Run("DEFINE QLOCAL(Q)\n"+call[api.Script](l, engine, l.root(), api.ScriptPath+"?bus=QM", nil).MQSC))
	check(l.t, m.Start())
	l.t.Cleanup(m.Stop)
	return m
}

func mqText(body string) qmgr.Message { return qmgr.NewMessage(qmgr.PC, "id", []byte(body)) }
