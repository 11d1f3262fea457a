package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/test/pki"
)

// shows reports whether both doors of an engine show a certificate.
func (l *lab) shows(engine string, id pki.Identity) bool {
	l.t.Helper()
	for _, address := range []string{l.engines[engine].Address, l.engines[engine].Admin} {
		conn, err := tls.Dial("tcp", address, l.tls(login{}))
		check(l.t, err)
		shown := conn.ConnectionState().PeerCertificates[0]
		if check(l.t, conn.Close()); !shown.Equal(id.Pair.Leaf) {
			return false
		}
	}
	return true
}

func TestABusChangesItsAuthorityWithoutARestart(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	old, renewed := l.certificate("carol"), showing(l.other.Issue("carol", "carol"))
	before, byPassword := l.connect("B", old), l.connect("B", password("alice"))
	w := &watcher{lab: l}

	l.write("ca.pem", l.read("ca.pem")+l.read("other-ca.pem"))
	for _, engine := range []string{"A", "B"} {
		eventually(t, "the new authority", func() bool {
			_, err := l.dial(engine, renewed)
			return err == nil
		})
	}
	id := l.other.Issue("Shop", "Shop", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(48 * time.Hour) })
	eventually(t, "the new certificate", func() bool { return l.shows("A", id) && l.shows("B", id) })
	check(t, before.send("q", text("by the old authority")))
	_, metrics := l.request("A", renewed, http.MethodGet, "/metrics", nil)
	expiry := regexp.MustCompile(`(?m)^busway_certificate_expiry_time_seconds\S* (\S+)`).FindStringSubmatch(metrics)
	if got := must(strconv.ParseFloat(expiry[1], 64)); int64(got) != id.Pair.Leaf.NotAfter.Unix() {
		t.Errorf("the expiry is %s", expiry[0])
	}

	l.write("ca.pem", l.read("other-ca.pem"))
	refused(t, "the old authority's connection", before.ended(), denial, "unknown authority")
	_, err := l.dial("B", old)
	refused(t, "the old authority", err, denial)
	check(t, byPassword.send("q", text("by the new authority")))
	l.certified["root"] = l.other.Issue("root", "root")
	w.also("A", "q").expect("by the old authority", "q")
	w.expect("by the new authority", "q")
}

func TestBadCertificatesAreRefusedAndTheOldStay(t *testing.T) {
	t.Parallel()
	l := run(t, shop)
	good := l.ca.Issue("Shop", "Shop")
	l.reload("A", shop)
	files := map[string]string{"Shop.pem": l.read("Shop.pem"), "Shop.key": l.read("Shop.key"), "ca.pem": l.read("ca.pem"), "other-ca.pem": l.read("other-ca.pem")}
	stillServes := func() {
		t.Helper()
		if check(t, l.connect("B", l.root()).send("q", text(""))); !l.shows("A", good) {
			t.Error("the old certificate is no longer in use")
		}
	}
	for _, c := range []struct {
		reason string
		damage func()
	}{
		{"cut short", func() { l.write("Shop.pem", files["Shop.pem"][:300]) }},
		{"cut short", func() { l.write("ca.pem", files["ca.pem"]+files["other-ca.pem"][:300]) }},
		{"there is no certificate", func() { l.write("ca.pem", "") }},
		{"there is no certificate", func() { l.write("other-ca.pem", files["Shop.key"]) }},
		{"there is no certificate", func() { l.write("Shop.pem", files["Shop.key"]) }},
		{"does not match", func() { l.write("Shop.key", l.read("ca.key")) }},
		{"Shop.key", func() { l.write("Shop.key", files["Shop.key"][:100]) }},
		{"valid only from", func() { l.ca.Issue("Shop", "Shop", expired) }},
		{"the other engines would refuse it", func() { l.other.Issue("Shop", "Shop") }},
		{"the other engines would refuse it", func() { l.write("ca.pem", files["other-ca.pem"]) }},
	} {
		c.damage()
		for _, dryRun := range []bool{true, false} {
			report := call[api.Report](l, "A", l.root(), api.ReloadPath, api.Reload{DryRun: dryRun})
			refused(t, "a reload", errors.New(fmt.Sprint(report)), "{false ", c.reason)
		}
		stillServes()
		for name, text := range files {
			l.write(name, text)
		}
	}
	l.awaitLog("the old ones stay in use", func() { l.write("Shop.key", l.read("ca.key")) })
	stillServes()
}
