package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"busway/internal/admin/api"
)

var backupCall = newCall("backup", (*Admin).backUpOwn)

// A backupStep is one of the three that every engine finishes before any starts the next.
type backupStep struct {
	Number         int // of the backup
	Hold, Snapshot bool
	Dir            string // for the last; "" gives up
}

// Backup copies the store of every engine that can be reached. Between them, the copies have every message.
func (a *Admin) Backup(ctx context.Context, b api.Backup) (api.Report, error) {
	if !filepath.IsAbs(b.Dir) {
		return api.Report{}, fmt.Errorf("%q is not an absolute path", b.Dir)
	}
	number, failures := 1+rand.IntN(math.MaxInt32), map[string]error{}
	for _, step := range []backupStep{{Number: number, Hold: true}, {Number: number, Snapshot: true}} {
		brief, cancel := context.WithTimeout(ctx, changeTimeout)
		for _, p := range backupCall.everywhere(brief, a, step) {
			failures[p.engine] = cmp.Or(failures[p.engine], p.err)
		}
		cancel()
	}
	parts := onEach(a, func(name string) ([]string, error) {
		last := backupStep{Number: number, Dir: b.Dir}
		if failures[name] != nil {
			last.Dir = ""
		}
		lines, err := backupCall.at(context.WithoutCancel(ctx), a, name, last)
		return lines, cmp.Or(failures[name], err)
	})
	return report(parts, "Every engine's store is copied. To restore, run with --data set to a copy of "+b.Dir+".",
		"The backup is not whole: an engine's store is missing from it."), nil
}

var errOutOfStep = errors.New("its snapshot was not taken in step with the others'; try again")

func (a *Admin) backUpOwn(ctx context.Context, step backupStep) (lines []string, err error) {
	e := a.Engine
	held := func() (err error) {
		e.Do(func() {
			if !e.HeldForBackup(step.Number) {
				err = errOutOfStep
			}
		})
		return err
	}
	switch {
	case step.Hold:
		e.Do(func() { err = e.HoldForBackup(step.Number) })
		return nil, err
	case step.Snapshot:
		if err = held(); err == nil {
			err = cmp.Or(a.Host.Snapshot(ctx), held())
		}
		return nil, err
	}
	var underWay bool
	if e.Do(func() { underWay = e.EndBackupHold(step.Number) }); !underWay {
		return nil, errOutOfStep
	}
	defer e.Do(e.EndBackup)
	dir, err := a.Host.KeepSnapshot(ctx, step.Dir)
	if err != nil || dir == "" {
		return nil, err
	}
	a.audit(ctx, "backup", "to", dir)
	return []string{dir}, nil
}
