package workload

import (
	"context"
	"errors"
	"fmt"
	"net"

	"busway/test/audit"
	"busway/test/sim"
)

// A worker consumes from a queue and sends on, in transactions.
type worker struct {
	app
	queue        *Queue
	authors      []author
	transactions int
}

func (a *Apps) newWorker(name string, q *Queue, targets []target) *worker {
	w := &worker{app: a.newApp(name, pick(a.Plan.random, q.Bus.Engines...)), queue: q}
	w.roams = true
	// The first target is a queue that no worker consumes from, and so tells what became of a commit.
	w.authors = append(w.authors, w.newAuthor(targets[0]))
	if to := pick(w.random, targets[1:]...); to.queue == nil || to.queue.use != byWorkers {
		w.authors = append(w.authors, w.newAuthor(to))
	}
	return w
}

func (w *worker) run(ctx context.Context) {
	w.reconnect(ctx, func(ctx context.Context, socket net.Conn) error {
		attachment := w.History.Attach(w.connection(), false)
		conn, err := sim.NewWorker(ctx, socket, 2*timeout)
		for err == nil {
			err = w.transact(ctx, conn, attachment)
		}
		return err
	})
}

func (w *worker) transact(ctx context.Context, conn *sim.Worker, attachment *audit.Attachment) error {
	w.transactions++
	name := fmt.Sprint(w.name, "-", w.transactions)
	t := w.History.Begin(name)
	t.Engine = w.engine.Name
	if err := w.receive(ctx, conn, t, attachment); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for i := range 1 + w.random.IntN(3) {
		author := &w.authors[i%len(w.authors)]
		m := author.write(fmt.Sprint(name, ".", i))
		t.Send(m.record)
		if err := conn.Send(ctx, author.address(), m.Message); err != nil {
			return err
		}
	}
	if w.misbehaves(10) {
		return conn.Rollback(ctx)
	}
	t.Commit()
	err := conn.Commit(ctx)
	if err == nil {
		t.Committed()
	} else if errors.Is(err, sim.ErrRolledBack) {
		t.RolledBack()
		return nil
	}
	return err
}

// receive waits for one message, and takes a few more if they come soon.
func (w *worker) receive(ctx context.Context, conn *sim.Worker, t *audit.Transaction, attachment *audit.Attachment) error {
	for i := range 1 + w.random.IntN(3) {
		m, err := conn.Receive(ctx, w.queue.Name)
		if i > 0 && errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return err
		}
		if t.Consume(w.deliver(m, w.queue.Name, attachment)); i == 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, w.Pace/20)
			defer cancel()
		}
	}
	return nil
}
