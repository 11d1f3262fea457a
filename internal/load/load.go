// Package load sends numbered messages through a broker, times them, and checks that each arrives once, in order and
// unchanged. It reaches the broker through a Driver, and must not know which broker that is.
package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Driver connects to one destination, in one protocol.
type Driver interface {
	// Producer opens a producer that lasts until ctx ends or it is closed.
	Producer(ctx context.Context, o Options) (Producer, error)
	// Consumer opens a consumer that takes at most o.Limit messages. If o has subscribers, it is the nth, from 0, and
	// gets a copy of all that is sent from now on.
	Consumer(ctx context.Context, o Options, n int) (Consumer, error)
}

// A Producer sends messages in order. One goroutine uses it.
type Producer interface {
	// Send starts sending body, and does not keep it. It may buffer until Await has to wait.
	Send(body []byte) error
	// Await waits until the first n messages are confirmed, and returns how many are, which may be more. In a load
	// with transactions, it is a commit that confirms: an Await that has to wait commits all that has been sent.
	Await(n int) (int, error)
	Close()
}

// A Consumer takes messages off the destination.
type Consumer interface {
	// Receive hands over one body at a time, valid for that call, and acknowledges those for which handle returns nil.
	// It returns handle's first error, or nil once ctx ends or the limit is reached.
	Receive(ctx context.Context, handle func(body []byte) error) error
	// Close returns when the broker has the acknowledgements.
	Close() error
}

// Options describe a load.
type Options struct {
	Count         int  // messages, of all producers together
	Size          int  // bytes in each body, at least MinSize
	Producers     int  // each with its own connection
	Window        int  // unconfirmed sends allowed to each producer
	Transaction   int  // if above 0, the messages in each transaction, whose commit is waited for; it replaces Window
	Subscribers   int  // if above 0, the destination is a topic, and has so many durable subscribers
	MessageIDs    bool // give each message an ID and a timestamp, as JMS does
	NonPersistent bool // the broker need not store the messages
	Eager         bool // the consumer takes each message at once, where it would let a few gather
	SendOnly      bool // build a backlog
	ReceiveOnly   bool // drain Count messages that earlier loads of the same Size left

	Stall    time.Duration  // give up after this long with no confirmation and no arrival
	Progress func(done int) // if set, is told several times a second how many messages are through
}

// MaxSubscribers bounds Options.Subscribers, since each has a connection.
const MaxSubscribers = 10_000

// Defaults returns the pipelined load of 1 KiB persistent messages.
func Defaults() Options {
	return Options{Count: 1_000_000, Size: 1024, Producers: 1, Window: 1000, Stall: 30 * time.Second}
}

func (o Options) validate() error {
	switch {
	case o.Count < 1 || o.Count > math.MaxInt32:
		return fmt.Errorf("count is %d, and must be from 1 to %d", o.Count, math.MaxInt32)
	case o.Size < MinSize || o.Size > MaxSize:
		return fmt.Errorf("size is %d, and must be from %d to %d bytes", o.Size, MinSize, MaxSize)
	case o.Producers < 1 || o.Producers > o.Count:
		return fmt.Errorf("producers is %d, and must be from 1 to the count", o.Producers)
	case o.Window < 1:
		return fmt.Errorf("window is %d, and must be at least 1", o.Window)
	case o.Transaction < 0:
		return fmt.Errorf("transaction is %d, and cannot be negative", o.Transaction)
	case o.Subscribers < 0 || o.Subscribers > MaxSubscribers:
		return fmt.Errorf("subscribers is %d, and must be from 0 to %d", o.Subscribers, MaxSubscribers)
	case o.Subscribers > 0 && (o.SendOnly || o.ReceiveOnly):
		return errors.New("subscribers last only as long as their load, so they exclude send-only and receive-only")
	case o.Stall <= 0:
		return fmt.Errorf("stall is %s, and must be more than 0", o.Stall)
	case o.SendOnly && o.ReceiveOnly:
		return errors.New("send-only and receive-only exclude each other")
	}
	return nil
}

// Limit is how many messages a consumer may take, or 0 for any number.
func (o Options) Limit() int {
	if o.ReceiveOnly {
		return o.Count
	}
	return 0
}

// Copies is how many times each message is delivered.
func (o Options) Copies() int { return max(o.Subscribers, 1) }

// share is how many of the messages one producer sends.
func (o Options) share(producer int) int { return (o.Count + o.Producers - 1 - producer) / o.Producers }

// A Result is what a load measured.
type Result struct {
	Confirmed int
	Received  int // by all subscribers together, without duplicates and leftovers
	Leftovers int // messages of earlier loads, which were taken and ignored
	Faults    Faults

	Elapsed  time.Duration // from the first send to the last receipt; when only sending, to the last confirmation
	Rate     float64       // messages, or subscribers' copies, a second over Elapsed
	P50, P99 time.Duration // from a send to its confirmation
}

// ErrStalled means that nothing moved for Options.Stall.
var ErrStalled = errors.New("stalled")

const (
	watchInterval = 100 * time.Millisecond
	// linger is how long the consumer stays after the last message, so that a trailing duplicate is caught.
	linger = 100 * time.Millisecond
)

// A run is one load in progress.
type run struct {
	Options
	id        uint32
	bodies    *bodies
	confirmed atomic.Int64
	taken     atomic.Int64 // every arrival, sound or not
}

// Run puts a load through a driver. A failed check is an error, and the Result then says how far the load got.
func Run(ctx context.Context, d Driver, o Options) (Result, error) {
	if err := o.validate(); err != nil {
		return Result{}, err
	}
	if o.Transaction > 0 {
		o.Window = o.Transaction
	}
	r := &run{Options: o, id: rand.Uint32(), bodies: newBodies(o.Size)}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		cancel(r.watch(ctx))
	}()

	result, err := r.drive(ctx, d)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	cancel(nil)
	<-watched
	if err != nil && !errors.Is(err, ErrStalled) {
		result.Faults.Lost = 0 // the rest had no time to arrive
	}
	if result.Faults != (Faults{}) {
		if err == nil {
			return result, result.Faults
		}
		return result, fmt.Errorf("%w; %w", err, result.Faults)
	}
	return result, err
}

// drive connects everything before it starts the clock.
func (r *run) drive(ctx context.Context, d Driver) (result Result, err error) {
	group, ctx := errgroup.WithContext(ctx)
	var consumers []Consumer
	for !r.SendOnly && len(consumers) < r.Copies() {
		consumer, openErr := d.Consumer(ctx, r.Options, len(consumers))
		if openErr != nil {
			return result, openErr
		}
		consumers = append(consumers, consumer)
		defer func() {
			if closeErr := consumer.Close(); err == nil {
				err = closeErr
			}
		}()
	}
	var producers []Producer
	for !r.ReceiveOnly && len(producers) < r.Producers {
		p, err := d.Producer(ctx, r.Options)
		if err != nil {
			return result, err
		}
		defer p.Close()
		producers = append(producers, p)
	}

	checks := make([]*checker, len(consumers))
	latencies := make([][]time.Duration, len(producers))
	start := time.Now()
	for i, p := range producers {
		group.Go(func() (err error) {
			latencies[i], err = r.produce(p, i)
			return err
		})
	}
	for i, consumer := range consumers {
		checks[i] = newChecker(r)
		group.Go(func() error { return r.consume(ctx, consumer, checks[i]) })
	}
	err = group.Wait()

	result = Result{Confirmed: int(r.confirmed.Load()), Elapsed: time.Since(start)}
	through := result.Confirmed
	if len(checks) > 0 {
		var last time.Time
		for _, check := range checks {
			result.Received += check.received
			result.Leftovers += check.leftovers
			result.Faults.add(check.verdict())
			if check.completed.After(last) {
				last = check.completed
			}
		}
		if through = result.Received; through == r.Count*len(checks) {
			result.Elapsed = last.Sub(start)
		}
	}
	if result.Elapsed > 0 {
		result.Rate = float64(through) / result.Elapsed.Seconds()
	}
	if sorted := slices.Sorted(slices.Values(slices.Concat(latencies...))); len(sorted) > 0 {
		result.P50, result.P99 = sorted[len(sorted)/2], sorted[len(sorted)*99/100]
	}
	return result, err
}

func (r *run) consume(ctx context.Context, c Consumer, check *checker) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.Receive(ctx, func(body []byte) error {
		if err := check.add(body); err != nil {
			return err
		}
		r.taken.Add(1)
		if check.received == r.Count && check.completed.IsZero() {
			check.completed = time.Now()
			time.AfterFunc(linger, cancel)
		}
		return nil
	})
}

// watch reports progress until ctx ends or the load stalls.
func (r *run) watch(ctx context.Context) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var seen int64
	moved := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		confirmed, taken := r.confirmed.Load(), r.taken.Load()
		if confirmed+taken != seen {
			seen, moved = confirmed+taken, time.Now()
		} else if time.Since(moved) >= r.Stall+linger {
			return fmt.Errorf("%w for %s with %d of %d messages confirmed and %d received",
				ErrStalled, r.Stall, confirmed, r.Count, taken)
		}
		if r.Progress != nil {
			if r.SendOnly {
				taken = confirmed
			}
			r.Progress(min(int(taken)/r.Copies(), r.Count))
		}
	}
}
