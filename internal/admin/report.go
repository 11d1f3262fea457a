package admin

import (
	"time"

	"busway/internal/admin/api"
)

// changeTimeout is how long another engine has for a step of a reload, or to take a snapshot.
const changeTimeout = 20 * time.Second

// report sums up a change that every engine was asked to make.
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
