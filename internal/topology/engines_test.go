package topology

import (
	"slices"
	"strings"
	"testing"
)

func TestStoresAndStandbys(t *testing.T) {
	const (
		pair   = "[127.0.0.1:1, 127.0.0.1:2]"
		store  = `, store: "postgres://u:secret@db1,db2:5433/bus?sslmode=verify-full"`
		notURL = `a.yaml:3: engines.A.store: the value is not a PostgreSQL URL; write USER:PASSWORD@HOST/DATABASE after "postgres://", ` +
			`and percent-encode any @, /, ? or # in the password`
	)
	t.Setenv("TEST_STORE", "mysql://u:secret@db/bus")
	for _, c := range []struct{ name, engine, run, mistake string }{
		{"a pair", pair + store, "", ""},
		{"a socket", pair + `, store: "postgresql:///bus?host=/run/postgresql"`, "", ""},
		{"another scheme", pair + `, store: "${TEST_STORE}"`, "A", notURL},
		{"keywords", pair + `, store: "host=db password=secret"`, "A", notURL},
		{"a slash in the password", pair + `, store: "postgres://u:1/secret@db/bus"`, "A", notURL},
		{"an at in the password", pair + `, store: "postgres://u:my@secret@db/bus"`, "A", notURL},
		{"its own variable", pair + `, store: "${TEST_UNSET}"`, "A",
			"a.yaml:3: engines.A.store: ${TEST_UNSET} is not set; set it in the environment, or write the value here"},
		{"a neighbour's variable", pair + `, store: "${TEST_UNSET}"`, "B", ""},
		{"an address twice", "[127.0.0.1:1, localhost:1]" + store, "",
			`a.yaml:3: engines.A.address: "localhost:1" is in the list twice; give each standby its own address`},
		{"a standby on a neighbour's address", "[127.0.0.1:1, 127.0.0.1:9]" + store, "",
			`a.yaml:4: engines.B.address: "127.0.0.1:9" is also the address of A; give each engine its own`},
		{"a standby on the admin address", pair + store + ", admin: 127.0.0.1:2", "",
			`a.yaml:3: engines.A.admin: "127.0.0.1:2" is already taken by engines.A.address; choose another port`},
		{"a standby beyond loopback", "[127.0.0.1:1, b.example.com:1]" + store, "A",
			`a.yaml:3: engines.A.address: "b.example.com:1" is beyond loopback, and open to anyone; use 127.0.0.1, ` + howToExpose},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Load(writeFiles(t, "bus: Bus1\nengines:\n  A: {address: "+c.engine+"}\n  B: {address: 127.0.0.1:9}\n"), strings.Fields(c.run))
			wantError(t, err, c.mistake)
		})
	}
}

func TestAProcessChoosesAmongItsEnginesAddressesUnlessItIsToldOne(t *testing.T) {
	engines, err := Load(writeFiles(t, `bus: Bus1
engines:
  A: {address: [127.0.0.1:1, 127.0.0.1:2], store: "postgres:///bus"}
  B: {address: [127.0.0.1:3, 127.0.0.1:4], store: "postgres:///bus", listen: 127.0.0.1:3}
`), nil)
	wantError(t, err, "")
	told, err := engines[0].ListenOn("127.0.0.1:1")
	wantError(t, err, "")
	got := [][]string{engines[0].Listens(), engines[1].Listens(), told.Listens()}
	if want := [][]string{{"127.0.0.1:1", "127.0.0.1:2"}, {"127.0.0.1:3"}, {"127.0.0.1:1"}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}
