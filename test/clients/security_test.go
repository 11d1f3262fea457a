package clients

import (
	"fmt"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"busway/test/pki"
	"busway/test/rig"
)

const secureBus = `bus: Shop
tls: {cert: %q, key: %q, ca: %q}
engines: {ME1: {address: 127.0.0.1:5671}}
queues: {"orders.*": {}, vault: {}}
users: {alice: {password: %q}, outsider: {password: %[4]q}}
roles:
  connector: [alice, teller]
  sender: {"orders.*": [alice, teller]}
  receiver: {"orders.*": [alice, teller]}
`

// startSecureBus returns the folder of ca.pem, and of teller.pem and teller.key. Each password is "wonderland".
func startSecureBus(t *testing.T, language string) (r *rig.Rig, certificates string) {
	t.Helper()
	t.Parallel()
	needTools(t, language)
	certificates = t.TempDir()
	ca := pki.NewAuthority(certificates, "ca")
	ca.Issue("teller", "teller")
	own := ca.Issue("Shop", "Shop")
	hash, err := bcrypt.GenerateFromPassword([]byte("wonderland"), bcrypt.MinCost)
	check(t, err)
	r = rig.New(t, fmt.Sprintf(secureBus, own.Cert, own.Key, ca.Cert, hash))
	r.StartAll()
	return r, certificates
}

func TestQpidJMSOverTLS(t *testing.T) {
	r, certificates := startSecureBus(t, "java")
	check(t, compileJava())
	runSuite(t, r, "jms", "mvn", "--batch-mode", "--no-transfer-progress", "surefire:test", "-Dtest=SecurityScenario", "-DforkCount=0",
		"-Dbusway.url.ME1=amqps://"+r.Address("ME1"), "-Dbusway.certificates="+certificates)
}

func TestQpidProtonOverTLS(t *testing.T) {
	r, certificates := startSecureBus(t, "python")
	runSuite(t, r, "proton", rig.Path(".tools/venv/bin/python"), "-B", "over_tls.py", r.Address("ME1"), certificates)
}
