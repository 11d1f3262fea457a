package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"busway/internal/engine"
	"busway/test/sim"
)

// hubAndSites is a bus with the gateway H1 and the engine H2, and the buses shop1 and shop2, whose S1 and S2 dial it.
func hubAndSites() string {
	const site = `---
bus: shop%d
engines: {S%[1]d: {address: "127.0.0.1:1%[1]d"}}
queues: {q: {}}
topic-spaces: {prices: {}, sales: {}}
foreign-buses:
  Hub: {link: {gateway: S%[1]d, remote: "127.0.0.1:1"}, subscribe-to: {prices: prices}}
  "*": {via: Hub}
`
	return `
bus: Hub
engines: {H1: {address: "127.0.0.1:1"}, H2: {address: "127.0.0.1:2"}}
queues: {q: {member: H2}}
topic-spaces: {prices: {}, takings: {}}
foreign-buses: {"shop*": {link: {gateway: H1}, subscribe-to: {takings: sales}}}
` + fmt.Sprintf(site, 1) + fmt.Sprintf(site, 2)
}

func linkStates(e *sim.Engine) string {
	var states []string
	for _, link := range e.Status().Links {
		states = append(states, link.Bus+" "+link.State)
	}
	return strings.Join(states, ", ")
}

func TestSitesThatDialAHubReachItAndEachOtherThroughItsRestarts(t *testing.T) {
	sim.Run(t, hubAndSites(), func(t *testing.T, w *sim.World) {
		gateway, inner, one, two := w.Engine("H1"), w.Engine("H2"), w.Engine("S1"), w.Engine("S2")
		for _, disturb := range []func(){func() {}, gateway.Restart, inner.Restart} {
			disturb()
			one.Send("q@Hub", sim.Message("up"))
			inner.Send("q@shop1", sim.Message("down"))
			one.Send("q@shop2", sim.Message("across"))
			sim.Expect(t, inner.Take("q"), sim.Message("up"))
			sim.Expect(t, one.Take("q"), sim.Message("down"))
			sim.Expect(t, two.Take("q"), sim.Message("across"))
			mentions(t, linkStates(inner), "shop1 running, shop2 running")
			equal(t, "connections from the hub", w.Net.Dialled("H1", "S1")+w.Net.Dialled("H2", "S1"), 0)
		}
		w.AwaitEmpty()
	})
}

func TestMessagesWaitForASiteThatTheHubHasNeverMet(t *testing.T) {
	busFile := edit(hubAndSites(), "queues: {q: {}}", "queues: {q: {}, later: {}}")
	sim.Run(t, edit(busFile, `S2, remote: "127.0.0.1:1"`, `S2, remote: "127.0.0.1:99"`), func(t *testing.T, w *sim.World) {
		gateway, inner, site := w.Engine("H1"), w.Engine("H2"), w.Engine("S2")
		inner.Send("q@shop2", sim.Message("from the hub"))
		w.Engine("S1").Send("later@shop2", sim.Message("from a site"))
		w.Settle()
		gateway.PowerCut()
		gateway.Start()
		inner.Restart()
		w.Settle()
		mentions(t, linkStates(inner), "shop2 waiting")
		for _, e := range []*sim.Engine{gateway, inner} {
			mentions(t, e.Point(engine.LinkTransmitter, "shop2").WaitingFor, "link to shop2 is down")
		}
		site.Reconfigure(busFile)
		sim.Expect(t, site.Take("q"), sim.Message("from the hub"))
		sim.Expect(t, site.Take("later"), sim.Message("from a site"))
		w.AwaitEmpty()
	})
}

func TestABusThatMatchesNoPatternIsNeitherLetInNorSentTo(t *testing.T) {
	sim.Run(t, edit(hubAndSites(), "bus: shop2", "bus: stranger"), func(t *testing.T, w *sim.World) {
		w.Engine("S2").Send("q@Hub", sim.Message("m"))
		sim.Expect(t, w.Engine("H2").Take("q"))
		mentions(t, w.Engine("S2").Status().Links[0].Reason, `no link to "stranger"`)
		mentions(t, sendError(t, w.Engine("H2"), "q@stranger", sim.Message("m")), "unknown bus")
	})
}

func TestMappingsOnAPatternServeEverySiteInBothDirections(t *testing.T) {
	sim.Run(t, hubAndSites(), func(t *testing.T, w *sim.World) {
		gateway, inner, sites := w.Engine("H1"), w.Engine("H2"), []*sim.Engine{w.Engine("S1"), w.Engine("S2")}
		w.Settle()
		takings, prices := listen(inner, "takings/*"), []*sim.Consumer{listen(sites[0], "prices/*"), listen(sites[1], "prices/*")}
		for i, site := range sites {
			w.Net.Break("H1", site.Name)
			gateway.Restart()
			w.Settle()
			inner.Send("prices/tea", sim.Message("price"))
			site.Send("sales/tea", sim.Message("sale"))
			sim.Expect(t, prices[1-i].TakeAll(), sim.Message("price"))
			w.Net.Heal("H1", site.Name)
			sim.Expect(t, prices[i].TakeAll(), sim.Message("price"))
			sim.Expect(t, takings.TakeAll(), sim.Message("sale"))
		}
		w.AwaitEmpty()
	})
}
