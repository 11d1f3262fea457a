package peer

import (
	"strings"
	"testing"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
)

// The names in a greeting become keys in the store, which are split at their blank and their @.
func FuzzAGreetingThatIsTakenNamesOneEngine(f *testing.F) {
	for _, source := range []engine.Source{{Engine: "ME1", Bus: "Home"}, {Engine: "ME1@Home", Bus: "Away"}, {Engine: "ME1", Bus: "Home QM1"}} {
		f.Add(wire.AppendAny(nil, greeting{source, 7, "digest"}.properties()))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		r := wire.NewReader(encoded)
		g, err := readGreeting(r.AnyMap())
		if err != nil {
			return
		}
		name, bus, _ := strings.Cut(g.String(), "@")
		if name == "" || name != g.Engine || bus != g.Bus || strings.Contains(g.String(), " ") || len(g.String()) > 2*maxNameSize+1 || g.For != "" {
			t.Fatalf("%+v is taken", g)
		}
		if again, err := readGreeting(g.properties()); err != nil || again != g {
			t.Fatalf("%+v comes back as %+v, %v", g, again, err)
		}
	})
}
