package console

import "testing"

func TestRatesAllowForRestartsAndCountEachMessageOnce(t *testing.T) {
	t.Parallel()
	b := openConsole(t, start(t, oneEngine), "ME1", "")
	got := call[string](b, `async () => {
		const {record, rateIn} = await import("./js/samples.js");
		return [[0, "a", 100], [2, "a", 300], [4, "b", 900], [6, "b", 920], [8, "b", 4]].map(([second, started, added]) => {
			const point = {id: "p", engine: "E", depth: 0, in_doubt: 0, added, removed: 0};
			record({time: new Date(second * 1000).toISOString(), engines: [{name: "E", started}], points: [point]});
			return rateIn(point);
		}).join();
	}`)
	if want := "0,100,0,10,0"; got != want {
		t.Errorf("the rates are %s, and should be %s", got, want)
	}

	// A message to an MQ or AMQP link passes two transmitters.
	got = call[string](b, `async () => {
		const [{record}, {linkTraffic}] = await Promise.all([import("./js/samples.js"), import("./js/traffic.js")]);
		const links = ["link", "mq-link", "amqp-link"].map((kind) => ({bus: kind, kind, gateway: "G"}));
		const statusAt = (second) => ({time: new Date(second * 1000).toISOString(), engines: [], links, points: links.flatMap(({bus}) =>
			["E", "G"].map((engine) => ({id: bus + engine, kind: "link-transmitter", destination: bus, engine, depth: 1, in_doubt: 0, added: 0, removed: 5 * second})))});
		record(statusAt(0));
		record(statusAt(1));
		return linkTraffic(statusAt(1)).map(({out}) => out.rate + "/" + out.backlog).join();
	}`)
	if want := "10/2,5/2,5/2"; got != want {
		t.Errorf("the links' rates and backlogs are %s, and should be %s", got, want)
	}
}
