package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"busway/internal/admin/api"
)

// changeTimeout is how long another engine has for a step of a reload, or to take a snapshot.
const changeTimeout = 20 * time.Second

var (
	reloadCall = newCall("reload", (*Admin).ReloadOwn)
	backupCall = newCall("backup", (*Admin).backUpOwn)
)

// ReloadOwn has this engine alone read its files again, and returns the changes.
func (a *Admin) ReloadOwn(ctx context.Context, dryRun bool) ([]string, error) {
	changes, err := a.Host.Reload(ctx, dryRun)
	if !dryRun && err == nil && len(changes) > 0 {
		a.audit(ctx, "reload", "changes", changes)
	}
	return changes, err
}

// Reload has every engine check its files, and then, if none that answers objects, put them in force.
func (a *Admin) Reload(ctx context.Context, r api.Reload) (api.Report, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*changeTimeout)
	defer cancel()
	checking, checked := context.WithTimeout(ctx, changeTimeout)
	defer checked()
	parts := reloadCall.everywhere(checking, a, true)
	own := slices.IndexFunc(parts, func(p part[[]string]) bool { return p.engine == a.Engine.Self.Name })
	// An engine that is down and is being removed is not missed.
	parts = slices.DeleteFunc(slices.Clone(parts), func(p part[[]string]) bool {
		return isUnreachable(p.err) && slices.Contains(parts[own].out, "engines."+p.engine+": removed")
	})
	switch {
	case slices.ContainsFunc(parts, func(p part[[]string]) bool { return p.err != nil && !isUnreachable(p.err) }):
		for i := range parts {
			parts[i].out = nil // changes that are not made would bury the errors
		}
		return report(parts, "", "The reload is refused, and no engine has changed."), nil
	case r.DryRun:
		return report(parts, "The files are valid. Nothing has changed.", "Not every engine could check its files. Nothing has changed."), nil
	}
	// This engine goes last, since its reload may end its connection to another.
	for _, last := range []bool{false, true} {
		for i := range parts {
			if p := &parts[i]; p.err == nil && last == (p.engine == a.Engine.Self.Name) {
				p.out, p.err = reloadCall.at(ctx, a, p.engine, false)
			}
		}
	}
	success := "Every engine has its files in force."
	if !slices.ContainsFunc(parts, func(p part[[]string]) bool { return len(p.out) > 0 }) {
		success = "No engine's files have changed. Each reads its own, on its own machine."
	}
	return report(parts, success, "Not every engine has reloaded. One that is down reads its files when it starts."), nil
}

func isUnreachable(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

func report(parts []part[[]string], success, failure string) api.Report {
	r := api.Report{OK: true, Summary: success}
	for _, p := range parts {
		row := api.EngineReport{Name: p.engine, Lines: p.out}
		if p.err != nil {
			r.OK, r.Summary, row.Error = false, failure, p.err.Error()
		}
		r.Engines = append(r.Engines, row)
	}
	return r
}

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
