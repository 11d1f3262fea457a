//go:build linux

package process

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/amqp/wire"
	"busway/internal/server"
	"busway/test/raw"
	"busway/test/rig"
)

var (
	fullMemory = flag.Bool("full-memory", false, "run the tests of memory at default settings and full size, which takes minutes and 12 GB of disk")
	cgroup     = flag.String("cgroup", "", "the folder of a memory cgroup for the engine of those tests")
)

const siegeBus = `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672%s}
queues:
  orders: {}
  orders2: {}
  large: {}
  medium: {}
  small: {}
  sink: {}
  narrow: {max-depth: 200}
topic-spaces:
  news: {}
`

// A siege is an engine, the clients that misuse it, and one that does not.
type siege struct {
	*rig.Rig
	t              *testing.T
	ctx            context.Context
	address, admin string
	// scale divides max-client-memory, and what is thrown at it.
	scale  int
	cap    int64
	mixed  bool // several misuses are under way
	unique atomic.Int64

	served atomic.Int64
	broken chan error

	mu      sync.Mutex
	sockets []net.Conn
	opened  int
}

func newSiege(t *testing.T) *siege {
	s, setting := &siege{t: t, scale: 1, cap: 512e6, broken: make(chan error, 1)}, ""
	if !*fullMemory {
		s.scale, s.cap, setting = 16, 256e6, ", max-client-memory: 16MiB"
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	if s.Rig = rig.New(t, fmt.Sprintf(siegeBus, setting)); *cgroup != "" {
		s.Launcher = []string{"sh", "-ec", `echo $$ >"$0/cgroup.procs"; exec "$@"`, *cgroup}
	} else {
		s.Launcher = []string{"env", fmt.Sprint("GOMEMLIMIT=", s.cap-server.OutsideHeap)} // as it would find in a cgroup
	}
	s.StartAll()
	s.address, s.admin = s.Address("ME1"), s.Admin("ME1")
	t.Cleanup(s.lift)
	return s
}

func TestMemoryStaysUnderItsCapAndAGoodClientIsServed(t *testing.T) {
	t.Parallel()
	s := newSiege(t)
	s.fill("medium", 4000/s.scale, 90_000)
	s.fill("small", 1_600_000/s.scale, 10)
	s.startGoodClient()
	for _, misuse := range misuses {
		t.Run(misuse.name, func(t *testing.T) {
			s.withstand(t, func() {
				if misuse.run(s); !misuse.fillsConnections {
					s.fill("sink", 1, 1000) // a newcomer is served too
				}
			})
			s.lift()
			s.awaitRest()
		})
	}
	t.Run("all at once", func(t *testing.T) {
		s.mixed = true
		s.withstand(t, func() {
			s.each(len(misuses), func(n int) {
				if misuses[n].withOthers {
					misuses[n].run(s)
				}
			})
		})
	})
}

// withstand returns once the good client has been served after a misuse, whose connections are still there.
func (s *siege) withstand(t *testing.T, misuse func()) {
	s.t = t
	before := s.served.Load()
	misuse()
	for target := s.served.Load() + 20; s.served.Load() < target; {
		select {
		case err := <-s.broken:
			s.broken <- err // for the later rounds
			t.Fatalf("the good client: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	now, peak := s.Resident("ME1")
	t.Logf("%d round trips; %d MB resident, %d MB at the peak", s.served.Load()-before, now/1e6, peak/1e6)
	if peak > s.cap && *cgroup == "" { // there the kernel judges, and may drop the pages of the program itself
		t.Errorf("the engine has taken %d MB, and may take %d", peak/1e6, s.cap/1e6)
	}
}

// startGoodClient passes numbered persistent messages through a queue, on one connection, until the test ends.
func (s *siege) startGoodClient() {
	session := s.Session("ME1")
	sender, err := session.NewSender(s.ctx, "orders", nil)
	check(s.t, err)
	receiver, err := session.NewReceiver(s.ctx, "orders", nil)
	check(s.t, err)
	roundTrip := func(text string) error {
		ctx, cancel := context.WithTimeout(s.ctx, rig.Patience)
		defer cancel()
		if err := sender.Send(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Value: text}, nil); err != nil {
			return err
		}
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		} else if m.Value != text || m.Header.DeliveryCount != 0 {
			return errors.New("it has received another message than the one that it sent")
		}
		return receiver.AcceptMessage(ctx, m)
	}
	go func() {
		for ; ; s.served.Add(1) {
			if err := roundTrip(fmt.Sprint(s.served.Load(), strings.Repeat("x", 1000))); err != nil {
				s.broken <- err
				return
			}
			time.Sleep(2 * time.Millisecond)
		}
	}()
}

func (s *siege) fill(queue string, count, size int) {
	c, m := s.connect(), raw.Message("", size)
	defer c.Close()
	c.Producer(queue)
	if h := c.SendAll(s.ctx, nil, count, func(int) []byte { return m }); h.Accepted != count {
		s.t.Errorf("%d of %d messages for %s were confirmed: %v", h.Accepted, count, queue, h.Refusal)
	}
}

// dial returns a socket that lasts until lift.
func (s *siege) dial() (socket net.Conn, id string) {
	socket, err := new(net.Dialer).DialContext(s.ctx, "tcp", s.address)
	if err != nil {
		s.t.Error(err)
		socket, _ = net.Pipe()
		_ = socket.Close()
	}
	deadline, _ := s.ctx.Deadline()
	_ = socket.SetDeadline(deadline)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets, s.opened = append(s.sockets, socket), s.opened+1
	return socket, fmt.Sprint("client-", s.opened)
}

func (s *siege) connect() *raw.Client { return raw.Open(s.dial()) }

func (s *siege) lift() {
	for _, socket := range s.sockets {
		_ = socket.Close()
	}
	s.sockets = nil
}

// awaitRest waits until what the engine holds for its clients has stopped changing much.
func (s *siege) awaitRest() {
	for last, still := int64(0), 0; still < 3 && s.ctx.Err() == nil; still++ {
		time.Sleep(time.Second / time.Duration(s.scale+3))
		now, err := clientMemory(s.ctx, s.admin)
		if err != nil {
			s.t.Error(err)
			return
		} else if max(now-last, last-now) > 1<<20 {
			still = 0
		}
		last = now
	}
}

func clientMemory(ctx context.Context, admin string) (int64, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+admin+api.StatusPath+"?point=queue:orders:ME1", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	var status api.Status
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil || len(status.Engines) != 1 {
		return 0, fmt.Errorf("the status is %s: %w", response.Status, err)
	}
	return status.Engines[0].ClientMemoryBytes, nil
}

// each calls f count times at once.
func (s *siege) each(count int, f func(n int)) {
	var running sync.WaitGroup
	for n := range count {
		running.Go(func() { f(n) })
	}
	running.Wait()
}

// crowd runs so many clients at full scale, and expects one to be told that the engine is short of memory.
func (s *siege) crowd(count int, run func(*raw.Client) raw.Heard) {
	var told atomic.Bool
	var other atomic.Pointer[wire.Error]
	s.each(max(count/s.scale, 1), func(int) {
		if refusal := run(s.connect()).Refusal; refusal == nil {
			return
		} else if refusal.Condition == wire.CondResourceLimitExceeded && strings.Contains(refusal.Description, "max-client-memory") {
			told.Store(true)
		} else {
			other.Store(refusal)
		}
	})
	if !told.Load() {
		s.t.Errorf("no client was told of max-client-memory; another refusal: %v", other.Load())
	}
}
