package engine

import (
	"context"
	"errors"
	"time"

	"busway/internal/list"
	"busway/internal/store"
)

const (
	// maxBackupHold is how long an engine keeps what it has sent, for the others to take their snapshots.
	maxBackupHold = 30 * time.Second
	// backupAbandoned is how long after its start a backup that is not yet copying makes way for another.
	backupAbandoned = time.Minute
)

var errOtherBackup = errors.New("another backup is under way; try again when that has ended")

type backupState struct {
	backup     int // the number of the one under way, negated once it is copying; or 0
	backupHold bool
}

// HoldForBackup starts a backup, whose number is above 0. The engine keeps the messages that other engines confirm,
// until EndBackupHold. While all engines do that, their snapshots have every message at least once between them,
// whenever each is taken. Backups would share the hold and the snapshot, so there is one at a time.
func (e *Engine) HoldForBackup(number int) error {
	if e.backup != 0 {
		return errOtherBackup
	}
	e.backup = number
	e.setBackupHold(true)
	e.After(maxBackupHold, func() {
		if e.backup == number {
			e.setBackupHold(false)
		}
	})
	e.After(backupAbandoned, func() {
		if e.backup == number {
			e.EndBackup()
		}
	})
	return nil
}

// HeldForBackup reports whether a backup's hold is still in force.
func (e *Engine) HeldForBackup(number int) bool { return e.backup == number && e.backupHold }

// EndBackupHold acts on the confirmations that have come meanwhile, if the backup is still the one under way. It may
// then take as long as it needs to copy, and must call EndBackup.
func (e *Engine) EndBackupHold(number int) (underWay bool) {
	if underWay = e.backup == number; underWay {
		e.backup = -number
		e.setBackupHold(false)
	}
	return underWay
}

// EndBackup lets another backup start.
func (e *Engine) EndBackup() { e.backup = 0 }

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
