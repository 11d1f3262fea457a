package pebblestore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"busway/internal/codec"
	"busway/internal/store"
)

// An inspection compares a folder with its witness before Pebble opens it. Pebble would start afresh without a marker,
// stop reading at a bad record, and then delete every file that it had not heard of.
type inspection struct {
	fs         vfs.FS
	dir        string
	names      []string
	synced     lengths
	acceptLoss bool

	needed lengths // the part of synced that must still hold after the start
	whole  lengths // how much of each log is to be replayed
}

// inspect changes nothing in the folder.
func inspect(w *witness) (*inspection, error) {
	witnessed, err := w.load()
	if err != nil {
		return nil, err
	}
	names, err := w.fs.List(w.dir)
	if err != nil {
		return nil, err
	}
	in := &inspection{fs: w.fs, dir: w.dir, names: names, synced: w.synced, acceptLoss: slices.Contains(names, AcceptLoss),
		needed: lengths{}, whole: lengths{}}
	manifest, err := atomicfs.ReadMarker(w.fs, w.dir, "manifest")
	if err != nil {
		return nil, err
	}
	if manifest == "" {
		// A store is given its marker before any log or table.
		if slices.ContainsFunc(in.everyName(), func(name string) bool { return isLog(name) || isTable(name) }) {
			return nil, in.damaged("marker.manifest.*", "is missing")
		}
		return in, nil
	}
	if !witnessed && !in.acceptLoss {
		return nil, in.damaged("WITNESS-*", "is missing or unreadable, so nothing shows that the rest is whole%s", in.lossHint())
	}
	firstLog, err := in.checkManifest(manifest)
	if err == nil {
		err = in.checkLogs(firstLog)
	}
	if err == nil {
		err = in.checkFormat()
	}
	return in, err
}

// everyName lists the files that are there, or have been.
func (in *inspection) everyName() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(in.names), maps.Keys(in.synced)))))
}

func (in *inspection) path(name string) string { return in.fs.PathJoin(in.dir, name) }

func (in *inspection) damaged(name, format string, args ...any) error {
	return damaged(in.path(name), format, args...)
}

func (in *inspection) lossHint() string {
	return fmt.Sprintf("\nto go on without what may be lost, create the file %s", in.path(AcceptLoss))
}

// checkManifest returns the number of the first log whose commits are not in tables.
func (in *inspection) checkManifest(name string) (firstLog uint64, err error) {
	f, err := in.fs.Open(in.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, in.damaged(name, "is missing")
	} else if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	var whole int64
	for entries := record.NewReader(f, 0); ; whole = entries.Offset() {
		var entry []byte
		next, err := entries.Next()
		if err == nil {
			entry, err = io.ReadAll(next)
		}
		if errors.Is(err, io.EOF) || record.IsInvalidRecord(err) {
			break
		} else if err != nil {
			return 0, err
		}
		firstLog = max(firstLog, firstLogIn(entry))
	}
	if in.needed[name] = in.synced[name]; whole < in.synced[name] {
		return 0, in.damaged(name, "is whole for only %d of its %d bytes", whole, in.synced[name])
	}
	return firstLog, nil
}

// firstLogIn reads the field of a MANIFEST's entry that comes first, or after the name of the keys' order. It returns 0
// if there is none.
func firstLogIn(entry []byte) uint64 {
	const orderTag, logTag = 1, 2
	r := codec.NewReader(entry)
	tag := r.Uint()
	if tag == orderTag {
		r.Bytes()
		tag = r.Uint()
	}
	if tag != logTag {
		return 0
	}
	return r.Uint()
}

func (in *inspection) checkLogs(first uint64) error {
	logs := slices.DeleteFunc(in.everyName(), func(name string) bool { return logNumber(name) < max(first, 1) })
	slices.SortFunc(logs, func(a, b string) int { return cmp.Compare(logNumber(a), logNumber(b)) })
	var next uint64
	var lost error
	for i, name := range logs {
		if length, ok := in.synced[name]; ok {
			in.needed[name] = length
		}
		// Without the later logs, what is left is the store as it once was.
		if in.whole[name] = 0; lost == nil {
			lost = in.checkLog(name, &next, i == len(logs)-1)
		}
	}
	switch {
	case !errors.Is(lost, store.ErrDamaged):
		return lost
	case in.acceptLoss:
		return nil
	}
	return fmt.Errorf("%w%s", lost, in.lossHint())
}

// checkLog is given the sequence number that the log must start with, or 0, and leaves that of the next.
func (in *inspection) checkLog(name string, next *uint64, last bool) error {
	f, err := in.fs.Open(in.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return in.damaged(name, "is missing")
	} else if err != nil {
		return err
	}
	log, err := surveyLog(f, logNumber(name))
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if log.first != 0 {
		if *next != 0 && log.first != *next {
			return in.damaged(name, "follows a log that is missing")
		}
		*next = log.end
	}
	in.whole[name] = log.whole
	// A log is closed before the next is made.
	if !log.hasAll(in.synced[name]) || log.resumes || !last && !log.closed {
		return in.damaged(name, "is whole for only its first %d bytes, and had more commits", log.whole)
	}
	return nil
}

// checkFormat looks for the marker that a store is given last, but before its first commit.
func (in *inspection) checkFormat() error {
	format, err := atomicfs.ReadMarker(in.fs, in.dir, "format-version")
	used := slices.ContainsFunc(in.names, func(name string) bool { return isTable(name) || in.whole[name] > 0 })
	if err == nil && format == "" && used {
		return in.damaged("marker.format-version.*", "is missing")
	}
	return err
}
