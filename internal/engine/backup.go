package engine

import (
	"context"
	"time"

	"busway/internal/list"
	"busway/internal/store"
)

// maxBackupHold is how long an engine keeps what it has sent, for the others to take their snapshots.
const maxBackupHold = 30 * time.Second

// HoldForBackup has the engine keep the messages that other engines confirm, until EndBackupHold. While all engines do
// that, their snapshots have every message at least once between them, whenever each is taken.
func (e *Engine) HoldForBackup() {
	e.backups++
	this := e.backups
	e.setBackupHold(true)
	e.After(maxBackupHold, func() {
		if e.backups == this {
			e.EndBackupHold()
		}
	})
}

// HeldForBackup reports whether the hold is still in force.
func (e *Engine) HeldForBackup() bool { return e.backupHold }

// EndBackupHold acts on the confirmations that have come meanwhile.
func (e *Engine) EndBackupHold() { e.setBackupHold(false) }

func (e *Engine) setBackupHold(hold bool) {
	e.backupHold = hold
	for _, o := range e.outbound {
		o.Sender.Defer(hold && !o.exports())
	}
}

// MarkAsBackup marks a copy of a store, which no engine has open.
func MarkAsBackup(ctx context.Context, copied store.Store) error {
	var b store.Batch
	b.Set(store.Backup.Key(""), []byte{1}, nil)
	return copied.Commit(ctx, &b)
}

// recoverFromBackup gives a store that is a backup a new identity, so that senders know that it lacks what came since.
// Any of its messages may have left since then, too.
func (e *Engine) recoverFromBackup(ctx context.Context, lists []*list.List) error {
	return store.Each(ctx, e.Store, store.Backup, func(p store.Pair) error {
		e.Log.Warn("starting from a backup: what was consumed since comes again, and what arrived since is gone")
		e.identity = e.Random() | 1
		for _, l := range lists {
			l.CountAsExposed()
		}
		e.journal.Batch().Delete(p.Key)
		return nil
	})
}
