package admin

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"busway/internal/admin/api"
)

// maxScrapes is how many scrapes are served at once.
const maxScrapes = 4

// metricsHandler serves the figures of one engine, which status gives. Prometheus scrapes each engine of a bus.
func metricsHandler(bus, engineName string, status func() api.Status, expiry func() time.Time) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheus.WrapRegistererWith(prometheus.Labels{"bus": bus, "engine": engineName}, registry).
		MustRegister(&collector{status: status, names: newNaming()}, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "busway_certificate_expiry_time_seconds", Help: "When the engine's certificate runs out, in Unix time; 0 without TLS.",
		}, func() float64 { return float64(max(expiry().Unix(), 0)) }))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes})
}

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("busway_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{gauge(name, help, labels...).desc, prometheus.CounterValue}
}

var (
	engineState       = gauge("engine_state", "1 for the state that the engine is in.", "state")
	engineStarted     = gauge("engine_start_time_seconds", "When the engine started, in Unix time.")
	engineConnections = gauge("engine_connections", "Connections of applications.")
	engineMemory      = gauge("engine_memory_bytes", "What messages take in memory.")
	engineClients     = gauge("engine_client_memory_bytes", "How much of max-client-memory is in use.")
	engineDiskFree    = gauge("engine_disk_free_bytes", "Free space on the store's disk.")
	engineDiskLow     = gauge("engine_disk_low", "1 while the disk is so full that producers are held back.")
	engineClock       = gauge("engine_clock_offset_seconds", "How far another engine's clock is ahead of this one's.", "other_engine")

	linksByState = gauge("links", "Links that the engine is the gateway for.", "state")
	linkUp       = gauge("link_up", "1 while the link is running.", "foreign_bus")
	linkClock    = gauge("link_clock_offset_seconds", "How far the other gateway's clock is ahead of this one's.", "foreign_bus")

	kindPoints   = gauge("points", "Message points.", "kind")
	kindFull     = gauge("full_points", "Points that are at max-depth or max-bytes.", "kind")
	kindMessages = gauge("messages", "Messages on all points.", "kind")
	kindBytes    = gauge("message_bytes", "Their size.", "kind")
	kindInDoubt  = gauge("in_doubt_messages", "Messages that only an operator can decide on.", "kind")
	kindOldest   = gauge("oldest_message_seconds", "The age of the oldest message.", "kind")
	unnamed      = gauge("unnamed_points", "Points that have no series of their own.")

	causePoints   = gauge("waiting_points", "Points that wait for this cause.", "kind", "cause")
	causeMessages = gauge("waiting_messages", "Messages on those points.", "kind", "cause")
	causeSeconds  = gauge("waiting_seconds", "The longest that one of those points has had messages and none has left.", "kind", "cause")

	pointLabels    = []string{"point", "kind", "destination"}
	pointDepth     = gauge("point_depth", "Messages on the point.", pointLabels...)
	pointMaxDepth  = gauge("point_max_depth", "Its max-depth, if it has one.", pointLabels...)
	pointBytes     = gauge("point_bytes", "The size of its messages.", pointLabels...)
	pointInDoubt   = gauge("point_in_doubt", "Its messages that only an operator can decide on.", pointLabels...)
	pointOldest    = gauge("point_oldest_seconds", "The age of its oldest message.", pointLabels...)
	pointConsumers = gauge("point_consumers", "Its consumers, if it can have any.", pointLabels...)
	pointAdded     = counter("point_added_total", "Messages that have come.", pointLabels...)
	pointRemoved   = counter("point_removed_total", "Messages that have left, for any reason.", pointLabels...)
	pointExpired   = counter("point_expired_total", "Messages that have expired.", pointLabels...)
	pointWaiting   = gauge("point_waiting_seconds", "How long it has had messages and none has left, while it has a cause.",
		"point", "kind", "destination", "cause")
)

type collector struct {
	status func() api.Status

	mu    sync.Mutex
	names *naming
}

// Describe describes nothing, which tells the registry that the series vary.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := scrape{out, c.status()}
	s.engine(s.Engines[0])
	s.links(c.names.links(s.Links, s.Time))
	s.totals()
	named := c.names.points(s.Points, s.Time)
	s.put(unnamed, float64(len(s.Points)-len(named)))
	for _, p := range named {
		s.point(p)
	}
}

type scrape struct {
	out chan<- prometheus.Metric
	api.Status
}

func (s *scrape) put(m metric, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\ufffd")
	}
	s.out <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (s *scrape) engine(e api.Engine) {
	for _, state := range []string{api.StateRunning, api.StateDraining, api.StateDrained} {
		s.put(engineState, oneIf(e.State == state), state)
	}
	s.put(engineStarted, float64(e.Started.Unix()))
	s.put(engineConnections, float64(e.Connections))
	s.put(engineMemory, float64(e.MemoryBytes))
	s.put(engineClients, float64(e.ClientMemoryBytes))
	s.put(engineDiskFree, float64(e.DiskFree))
	s.put(engineDiskLow, oneIf(e.DiskLow))
	for other, offset := range e.ClockOffsets {
		s.put(engineClock, offset, other)
	}
}

func (s *scrape) links(named []api.Link) {
	states := map[string]float64{api.StateRunning: 0, api.StateRetrying: 0, api.StateWaiting: 0, api.StateStopped: 0}
	for _, l := range s.Links {
		states[l.State]++
	}
	for state, count := range states {
		s.put(linksByState, count, state)
	}
	for _, l := range named {
		s.put(linkUp, oneIf(l.State == api.StateRunning), l.Bus)
		if l.ClockOffset != nil {
			s.put(linkClock, *l.ClockOffset, l.Bus)
		}
	}
}

// totals covers every point, named or not, so that any trouble can be alerted on.
func (s *scrape) totals() {
	type group struct{ kind, cause string }
	type total struct{ points, full, messages, bytes, inDoubt, oldest, waiting float64 }
	totals := map[group]total{}
	for i := range s.Points {
		p := &s.Points[i]
		for _, g := range slices.Compact([]group{{p.Kind, ""}, {p.Kind, p.Cause}}) {
			t := totals[g]
			totals[g] = total{
				t.points + 1, t.full + oneIf(p.Full), t.messages + float64(p.Depth), t.bytes + float64(p.Bytes),
				t.inDoubt + float64(p.InDoubt), max(t.oldest, p.OldestSeconds), max(t.waiting, s.waited(p)),
			}
		}
	}
	for g, t := range totals {
		if g.cause != "" {
			s.put(causePoints, t.points, g.kind, g.cause)
			s.put(causeMessages, t.messages, g.kind, g.cause)
			s.put(causeSeconds, t.waiting, g.kind, g.cause)
			continue
		}
		s.put(kindPoints, t.points, g.kind)
		s.put(kindFull, t.full, g.kind)
		s.put(kindMessages, t.messages, g.kind)
		s.put(kindBytes, t.bytes, g.kind)
		s.put(kindInDoubt, t.inDoubt, g.kind)
		s.put(kindOldest, t.oldest, g.kind)
	}
}

func (s *scrape) waited(p *api.Point) float64 { return waited(p, s.Time).Seconds() }

func (s *scrape) point(p *api.Point) {
	labels := []string{p.ID, p.Kind, p.Destination}
	s.put(pointDepth, float64(p.Depth), labels...)
	s.put(pointBytes, float64(p.Bytes), labels...)
	s.put(pointInDoubt, float64(p.InDoubt), labels...)
	s.put(pointOldest, p.OldestSeconds, labels...)
	s.put(pointAdded, float64(p.Added), labels...)
	s.put(pointRemoved, float64(p.Removed), labels...)
	s.put(pointExpired, float64(p.Expired), labels...)
	if p.MaxDepth > 0 {
		s.put(pointMaxDepth, float64(p.MaxDepth), labels...)
	}
	if p.Consumers != nil {
		s.put(pointConsumers, float64(*p.Consumers), labels...)
	}
	if p.Cause != "" {
		s.put(pointWaiting, s.waited(p), append(labels, p.Cause)...)
	}
}
