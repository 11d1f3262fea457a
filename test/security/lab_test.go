// Package security checks TLS, identities and roles from outside, on engines that listen on loopback.
package security

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"busway/internal/server"
	"busway/internal/topology"
	"busway/test/pki"
	"busway/test/rig"
)

// A lab is the engines of a bus file, in the test's process. When the test ends, their log must have no secret.
type lab struct {
	t   *testing.T
	dir string
	// ca has issued NAME.pem for each bus. other is an authority that only some links trust.
	ca, other *pki.Authority
	engines   map[string]*topology.Engine
	servers   map[string]*server.Server
	stops     map[string]func()

	mu        sync.Mutex
	log       bytes.Buffer
	filledIn  map[string]string
	certified map[string]pki.Identity
}

var (
	busName = regexp.MustCompile(`(?m)^bus: (\w+)`)
	// blank is PORT1 for an address, or HASH(alice) for the hash of a user's password.
	blank = regexp.MustCompile(`PORT\d+|HASH\(\w+\)`)
	// secret is any password of these tests, a hash, or the start of a key.
	secret = regexp.MustCompile(`hush|\$2a\$|PRIVATE KEY|MIGHAgEAMBMG`)
)

func passwordOf(user string) string { return "hush-" + user }

// newLab starts no engine.
func newLab(t *testing.T, busFile string) *lab {
	t.Helper()
	dir := t.TempDir()
	l := &lab{t: t, dir: dir, ca: pki.NewAuthority(dir, "ca"), other: pki.NewAuthority(dir, "other-ca"),
		engines: map[string]*topology.Engine{}, servers: map[string]*server.Server{}, stops: map[string]func(){},
		filledIn: map[string]string{}, certified: map[string]pki.Identity{}}
	for _, bus := range busName.FindAllStringSubmatch(busFile, -1) {
		l.ca.Issue(bus[1], bus[1])
	}
	l.rewrite(busFile)
	t.Cleanup(func() {
		for _, stop := range l.stops {
			stop()
		}
		log := l.logged()
		if noSecret(t, "the log", log); t.Failed() {
			t.Logf("the end of the log:\n%s", log[max(len(log)-3000, 0):])
		}
	})
	return l
}

// run starts every engine of a bus file.
func run(t *testing.T, busFile string) *lab {
	t.Helper()
	l := newLab(t, busFile)
	l.start()
	return l
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) read(name string) string {
	l.t.Helper()
	text, err := os.ReadFile(l.path(name))
	check(l.t, err)
	return string(text)
}

// write replaces a file in one step.
func (l *lab) write(name, text string) {
	l.t.Helper()
	check(l.t, os.WriteFile(l.path("new"), []byte(text), 0o600))
	check(l.t, os.Rename(l.path("new"), l.path(name)))
}

func (l *lab) rewrite(busFile string) { l.write("buses.yaml", l.fill(busFile)) }

// fill fills in the blanks of a text, each the same way every time.
func (l *lab) fill(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return blank.ReplaceAllStringFunc(text, func(b string) string {
		switch user, isHash := strings.CutPrefix(b, "HASH("); {
		case l.filledIn[b] != "":
		case isHash:
			hash, err := bcrypt.GenerateFromPassword([]byte(passwordOf(strings.TrimSuffix(user, ")"))), bcrypt.MinCost)
			check(l.t, err)
			l.filledIn[b] = strconv.Quote(string(hash))
		default:
			l.filledIn[b] = rig.FreeAddress(l.t)
		}
		return l.filledIn[b]
	})
}

// start starts the named engines, or all.
func (l *lab) start(names ...string) {
	l.t.Helper()
	selected, err := topology.Load([]string{l.path("buses.yaml")}, names)
	check(l.t, err)
	var servers []*server.Server
	for _, which := range selected {
		s, err := server.Open(l.t.Context(), l.world(which), which, l.path("data"))
		check(l.t, err)
		servers, l.engines[which.Engine.Name], l.servers[which.Engine.Name] = append(servers, s), which.Engine, s
	}
	for _, s := range servers {
		ctx, cancel := context.WithCancel(context.Background())
		stopped := make(chan error, 1)
		go func() { stopped <- s.Serve(ctx) }()
		l.stops[s.Engine.Self.Name] = sync.OnceFunc(func() {
			cancel()
			check(l.t, rig.Receive(l.t, "an engine to stop", stopped))
		})
	}
	if l.servers["A"] != nil && l.servers["B"] != nil {
		eventually(l.t, "A and B to meet", func() bool {
			return !l.servers["A"].Admin.Status(l.t.Context()).Partial && !l.servers["B"].Admin.Status(l.t.Context()).Partial
		})
	}
}

// world keeps B from dialling A. If both dial, one connection replaces the other, and fails a call that is under way.
func (l *lab) world(which topology.Selection) server.World {
	w := server.RealWorld(slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug})))
	if which.Engine.Name == "B" {
		dial := w.Dial
		w.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			if address == which.Bus.Engine("A").Address {
				return nil, errors.New("it waits to be dialled")
			}
			return dial(ctx, address)
		}
	}
	return w
}

func (l *lab) restart(name string) {
	l.t.Helper()
	l.stops[name]()
	l.start(name)
}

// Write takes the engines' log.
func (l *lab) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(b)
}

func (l *lab) logged() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.String()
}

// awaitLog does something, and waits for that to put a phrase in the log.
func (l *lab) awaitLog(phrase string, cause func()) {
	l.t.Helper()
	from := len(l.logged())
	cause()
	eventually(l.t, "the log to say "+phrase, func() bool { return strings.Contains(l.logged()[from:], phrase) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(rig.Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// edit replaces each text of some pairs, which must be there, with the next.
func edit(text string, pairs ...string) string {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if !strings.Contains(text, pairs[0]) {
			panic("the bus file has no " + pairs[0])
		}
		text = strings.ReplaceAll(text, pairs[0], pairs[1])
	}
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is check for a step that only sets a test up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func noSecret(t *testing.T, where, text string) {
	t.Helper()
	if at := secret.FindStringIndex(text); at != nil {
		t.Errorf("%s has a secret: %s", where, text[max(at[0]-200, 0):min(at[1]+50, len(text))])
	}
}

// refused checks that an error has all of some phrases, and no secret.
func refused(t *testing.T, what string, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("%s is not refused", what)
		return
	}
	noSecret(t, "the refusal of "+what, err.Error())
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the refusal of %s does not say %q: %v", what, phrase, err)
		}
	}
}

// denial is the AMQP condition for a missing role.
const denial = "amqp:unauthorized-access"
