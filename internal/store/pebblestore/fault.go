package pebblestore

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"busway/internal/store"
)

// A fault is the first thing that has gone wrong with a store, after which the store is of no more use. It is also
// Pebble's logger.
type fault struct {
	log      *slog.Logger
	first    atomic.Pointer[error]
	happened chan struct{} // closed once first is set
	reported atomic.Bool   // a caller has been given it
}

func newFault(log *slog.Logger) *fault { return &fault{log: log, happened: make(chan struct{})} }

// set does nothing with nil.
func (f *fault) set(err error) {
	if err == nil {
		return
	}
	first := err
	if pebble.IsCorruptionError(err) {
		first = fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if f.first.CompareAndSwap(nil, &first) {
		close(f.happened)
	}
}

func (f *fault) isSet() bool { return f.first.Load() != nil }

// report sets err, and returns the fault if there is one: a later error is only its consequence.
func (f *fault) report(err error) error {
	if f.set(err); !f.isSet() {
		return nil
	}
	f.reported.Store(true)
	return *f.first.Load()
}

func (f *fault) corrupted(info pebble.DataCorruptionInfo) {
	// Further lines list the folder.
	f.set(damaged(info.Path, "is not as it was written (%s)", firstLine(info.Details)))
}

func (f *fault) Infof(format string, args ...any) {
	f.log.Debug("store", "detail", fmt.Sprintf(format, args...))
}

func (f *fault) Errorf(format string, args ...any) {
	if !f.isSet() {
		f.log.Error("store", "detail", fmt.Sprintf(format, args...))
	}
}

// Fatalf must not return: Pebble would go on from a state that it cannot trust. A disk keeps its failures from leading
// here, which leaves Pebble's own mistakes.
func (f *fault) Fatalf(format string, args ...any) {
	panic("the store cannot go on: " + fmt.Sprintf(format, args...))
}

// damaged returns the error for a file. The text is a predicate, such as "is missing".
func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%w: %s %s", store.ErrDamaged, path, fmt.Sprintf(format, args...))
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
