package admin

import (
	"context"
	"slices"

	"busway/internal/admin/api"
)

var reloadCall = newCall("reload", (*Admin).ReloadOwn)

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
