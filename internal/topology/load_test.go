package topology

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestLoad(t *testing.T) {
	const second = "bus: Bus2\nengines: {ME1: {address: 127.0.0.1:1}, Far: {address: 127.0.0.1:2}}\n"
	const private = `bus: Bus1
engines:
  ME1: {address: 127.0.0.1:1}
  ME2: {address: 127.0.0.1:2, admin: "${TEST_UNSET}"}
  ME3: {address: far.example.com:3}
  ME4: {address: 127.0.0.1:4}
foreign-buses: {Bus2: {link: {gateway: ME4, remote: ["${TEST_UNSET}"]}}}
`
	const unset = "${TEST_UNSET} is not set; set it in the environment, or write the value here"
	shared := strings.Replace(twoEngines, "127.0.0.1:5673", `"${TEST_UNSET}"`, 1)
	for _, c := range []struct {
		name, first, engines string
		selected, mistake    string
	}{
		{"all", twoEngines, "", "ME1@Bus1 ME2@Bus1 ME1@Bus2 Far@Bus2", ""},
		{"named, in file order, once each", twoEngines, "Far ME1@Bus1 Far@Bus2", "ME1@Bus1 Far@Bus2", ""},
		{"ambiguous", twoEngines, "ME1", "", `several buses have an engine "ME1"; write ME1@Bus1 or ME1@Bus2`},
		{"unknown", twoEngines, "Gateway far@Bus2", "", `no engine is called "Gateway"; expected Far, ME1 or ME2
no engine is called "far@Bus2"; did you mean "Far@Bus2"?`},
		{"what only others need", private, "ME1@Bus1", "ME1@Bus1", ""},
		{"its own variable", private, "ME2", "", "a.yaml:4: engines.ME2.admin: " + unset},
		{"the gateway's variable", private, "ME4", "", "a.yaml:7: foreign-buses.Bus2.link.remote: " + unset},
		{"its own listener", private, "ME3", "", `a.yaml:5: engines.ME3.address: "far.example.com:3" is beyond loopback, ` +
			`and open to anyone; use 127.0.0.1, give the bus "tls" and "roles", or put "insecure: true" at the top of its document`},
		{"a neighbour's address", shared, "ME1@Bus1", "", "a.yaml:4: engines.ME2.address: " + unset},
		{"another bus's variable", shared, "Far", "Far@Bus2", ""},
		{"another bus's mistake", twoEngines + "queus:", "Far", "", `a.yaml:5: unknown key "queus"; did you mean "queues"?`},
		{"one bus in two files", second, "", "",
			`b.yaml:1: bus: "Bus2" is already described at a.yaml:1; each bus has one document and its own name`},
	} {
		t.Run(c.name, func(t *testing.T) {
			selections, err := Load(writeFiles(t, c.first, second), strings.Fields(c.engines))
			wantError(t, err, c.mistake)
			var got []string
			for _, s := range selections {
				got = append(got, s.Engine.Name+"@"+s.Bus.Name)
			}
			if strings.Join(got, " ") != c.selected {
				t.Errorf("selected %v, want %s", got, c.selected)
			}
		})
	}
}

func TestUnreadableFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Load([]string{"gone.yaml", "."}, []string{"ME1"})
	wantError(t, err, "gone.yaml: cannot read the bus file: no such file or directory\n"+
		".: cannot read the bus file: it is a folder; name the files in it, as in *.yaml")
}

func TestDefault(t *testing.T) {
	for listen, want := range map[string]string{"": "127.0.0.1:5672", "[::1]:0": "[::1]:0"} {
		bus, err := Default(listen)
		if err != nil {
			t.Fatal(err)
		}
		if got := *bus.Engines[0]; !reflect.DeepEqual(got, Engine{Name: "ME1", Address: want, Addresses: []string{want}, Listen: want, Admin: "127.0.0.1:8672", MaxMemory: 48 << 20, MaxClientMemory: 256 << 20}) {
			t.Errorf("listening on %q, the engine is %+v", listen, got)
		}
		if r, err := resolve(bus, "anything@Bus1"); err != nil || r.Owner != "ME1" {
			t.Errorf("a new queue resolves to %+v, %v", r, err)
		}
	}
	for listen, want := range map[string]string{
		":5672":          `":5672" is beyond loopback, and open to anyone; to listen there, write a bus file, and give the bus "tls" and "roles", or put "insecure: true" at the top of its document`,
		"localhost:amqp": `the address to listen on, "localhost:amqp", has no valid port; use a number up to 65535`,
	} {
		_, err := Default(listen)
		wantError(t, err, want)
	}
}

func TestBusesMustAgree(t *testing.T) {
	// BusN has its gateway G on port N1, and E on port N2.
	bus := func(n int, foreign ...string) string {
		return fmt.Sprintf("bus: Bus%[1]d\nengines: {G: {address: 127.0.0.1:%[1]d1}, E: {address: 127.0.0.1:%[1]d2}}\n"+
			"foreign-buses: {%s}\n", n, strings.Join(foreign, ", "))
	}
	dials := func(n, port int) string {
		return fmt.Sprintf("Bus%d: {link: {gateway: G, remote: localhost:%d}}", n, port)
	}
	waits := func(n int) string { return fmt.Sprintf("Bus%d: {link: {gateway: G}}", n) }
	onHost := func(n int, host string) string {
		return fmt.Sprintf("{bus: Bus%d, insecure: true, engines: {G: {address: %s:1, listen: ':1', admin: localhost:2}}}", n, host)
	}
	for _, c := range []struct {
		name  string
		files []string
		want  string
	}{
		{"a chain of three", []string{
			bus(1, dials(2, 21), "Bus3: {via: Bus2}"), bus(2, waits(1), dials(3, 31)), bus(3, dials(2, 21), "Bus1: {via: Bus2}"),
		}, ""},
		{"the other bus is not given", []string{bus(1, waits(2), "Bus3: {via: Bus2}")}, ""},
		{"the same ports on two hosts", []string{onHost(1, "a.example.com"), onHost(2, "b.example.com")}, ""},
		{"one end only", []string{bus(1, dials(2, 21)), bus(2)},
			"a.yaml:3: foreign-buses.Bus2.link: Bus2 (b.yaml:1) has no link to Bus1; declare both ends"},
		{"a name spelt in two ways", []string{bus(1, dials(2, 21)), bus(2, strings.Replace(waits(1), "Bus1", "BUS1", 1))},
			`a.yaml:3: foreign-buses.Bus2.link: Bus2 (b.yaml:1) has no link to Bus1; declare both ends, or if its "BUS1" is this bus, spell the two alike`},
		{"neither dials", []string{bus(1, waits(2)), bus(2, waits(1))},
			`a.yaml:3: foreign-buses.Bus2.link: neither end has a "remote", so neither dials; add "remote: 127.0.0.1:21"`},
		{"not the gateway", []string{bus(1, dials(2, 22)), bus(2, dials(1, 99))},
			`a.yaml:3: foreign-buses.Bus2.link.remote: "localhost:22" is E, not the gateway of Bus2; use "127.0.0.1:21", the address of G
b.yaml:3: foreign-buses.Bus1.link.remote: "localhost:99" is not the gateway of Bus1; use "127.0.0.1:11", the address of G`},
		{"a dead end", []string{bus(1, dials(2, 21), "Bus3: {via: Bus2}"), bus(2, waits(1))},
			"a.yaml:3: foreign-buses.Bus3.via: messages for Bus3 would stop at Bus2 (b.yaml:1); add Bus3 to its foreign-buses"},
		{"a circle", []string{bus(1, dials(2, 21), "Bus3: {via: Bus2}"), bus(2, waits(1), "Bus3: {via: Bus1}")},
			`a.yaml:3: foreign-buses.Bus3.via: messages for Bus3 would go in a circle (Bus1 to Bus2 to Bus1); change one "via"
b.yaml:3: foreign-buses.Bus3.via: messages for Bus3 would go in a circle (Bus2 to Bus1 to Bus2); change one "via"`},
		{"one port twice", []string{bus(1), strings.Replace(bus(2), ":22", ":11", 1)},
			`b.yaml:2: engines.E.address: "127.0.0.1:11" is already taken by G of Bus1 (a.yaml:2); choose another port`},
	} {
		t.Run(c.name, func(t *testing.T) {
			paths := writeFiles(t, c.files...)
			_, err := Check(paths)
			wantError(t, err, c.want)
			_, err = Load(paths, nil)
			wantError(t, err, "")
		})
	}
}
