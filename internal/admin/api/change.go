package api

// SubscriptionsPath serves Subscriptions. The others take a post: a Deletion gets an Outcome, and a Reload or a
// Backup gets a Report.
const (
	SubscriptionsPath      = "/api/v1/subscriptions"
	DeleteSubscriptionPath = "/api/v1/subscriptions/delete"
	ReloadPath             = "/api/v1/reload"
	BackupPath             = "/api/v1/backup"
)

// Subscriptions are those of the whole bus.
type Subscriptions struct {
	Subscriptions []Point  `json:"subscriptions"`
	Unreachable   []string `json:"unreachable,omitempty" doc:"Why an engine's are missing, for each such one"`
}

// Deletion deletes a durable subscription that has no consumer, with its messages.
type Deletion struct {
	Subscription string `json:"subscription" doc:"Its name, as client##name, or its point's ID"`
	DryRun       bool   `json:"dry_run,omitempty"`
}

// Reload has every engine read its bus files again. If one finds a mistake, none changes.
type Reload struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// Backup has every engine copy its store to Dir/BUS/ENGINE on its own machine.
type Backup struct {
	Dir string `json:"dir" doc:"An absolute path"`
}

// Report says what each engine has done.
type Report struct {
	OK      bool           `json:"ok" doc:"No engine has an error"`
	Summary string         `json:"summary"`
	Engines []EngineReport `json:"engines"`
}

// EngineReport is one engine's part of a Report.
type EngineReport struct {
	Name  string   `json:"name"`
	Lines []string `json:"lines,omitempty" doc:"The changes, or the backup's folder"`
	Error string   `json:"error,omitempty"`
}
