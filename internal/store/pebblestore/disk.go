package pebblestore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A disk is the file system as Pebble sees it. It tells the witness what is synced, and turns failures into the fault.
//
// Pebble answers a failed write with a panic, often in a goroutine of its own, or by trying for ever. So it is never
// told. From the fault on, every change to the store's folder is dropped and seems to succeed, which leaves the folder
// as a crash would have. Nothing is confirmed or read on the strength of that, since each call ends by looking at the
// fault.
type disk struct {
	vfs.FS
	dir     string
	fault   *fault
	witness *witness
	// whole is how much of each log that was found at the start is to be replayed.
	whole lengths
	// rewritten is the blob file that the running compaction rewrites.
	rewritten string
}

func (d *disk) holds(path string) bool { return d.PathDir(path) == d.dir }

// Unwrap implements vfs.FS.
func (d *disk) Unwrap() vfs.FS { return d.FS }

// change runs do, unless there has been a fault.
func (d *disk) change(path string, do func() error) {
	if d.fault.isSet() {
		return
	}
	if err := do(); err != nil {
		d.fault.set(fmt.Errorf("cannot write %s: %w", path, err))
	}
}

func (d *disk) syncFolder() { d.change(d.dir, func() error { return syncDir(d.FS, d.dir) }) }

func (d *disk) create(path string, open func() (vfs.File, error)) vfs.File {
	f := &writtenFile{File: vfs.NewMemFile(nil), disk: d, path: path, name: d.PathBase(path)}
	d.change(path, func() error {
		opened, err := open()
		if err == nil {
			f.File = opened
		}
		return err
	})
	return f
}

// Create implements vfs.FS.
func (d *disk) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !d.holds(path) {
		return d.FS.Create(path, category)
	}
	if category == blobRewrite {
		if err := d.checkRewritten(); err != nil {
			return nil, err
		}
	}
	return d.create(path, func() (vfs.File, error) { return d.FS.Create(path, category) }), nil
}

// ReuseForWrite implements vfs.FS.
func (d *disk) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.witness.forget(d.PathBase(old))
	return d.create(path, func() (vfs.File, error) { return d.FS.ReuseForWrite(old, path, category) }), nil
}

// OpenDir implements vfs.FS.
func (d *disk) OpenDir(path string) (vfs.File, error) {
	if path != d.dir {
		return d.FS.OpenDir(path)
	}
	folder, err := d.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return &writtenFile{File: folder, disk: d, path: path}, nil
}

// Rename implements vfs.FS.
func (d *disk) Rename(old, path string) error {
	if !d.holds(path) {
		return d.FS.Rename(old, path)
	}
	d.change(path, func() error { return d.FS.Rename(old, path) })
	return nil
}

// Remove implements vfs.FS. Pebble copes with its failure.
func (d *disk) Remove(path string) error {
	if d.holds(path) {
		if d.fault.isSet() {
			return nil
		}
		d.witness.forget(d.PathBase(path))
	}
	return d.FS.Remove(path)
}

// Open implements vfs.FS.
func (d *disk) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	name := d.PathBase(path)
	if isOptions(name) { // it has no checksum, and says only what the code does
		return vfs.NewMemFile(nil), nil
	}
	f, err := d.FS.Open(path, options...)
	table := &tableFile{f, d.fault, path}
	switch {
	case isTable(name) && errors.Is(err, fs.ErrNotExist):
		return nil, table.damaged("is missing")
	case err != nil:
		return nil, err
	case isBlob(name):
		return newBlobFile(table)
	case isTable(name):
		return table, nil
	case isLog(name):
		length, replayed := d.whole[name]
		if !replayed { // a snapshot copies it, while it may be growing
			length = d.witness.length(name)
		}
		return &limitedFile{f, io.LimitReader(f, length)}, nil
	}
	return f, nil
}

// A writtenFile is a file that Pebble writes from its start, or the store's folder.
type writtenFile struct {
	vfs.File
	disk       *disk
	path, name string
	length     int64
	listed     bool // its name is durable
}

func (f *writtenFile) Write(p []byte) (int, error) {
	f.disk.change(f.path, func() error {
		_, err := f.File.Write(p)
		return err
	})
	f.length += int64(len(p))
	return len(p), nil
}

func (f *writtenFile) SyncTo(length int64) (full bool, err error) {
	f.disk.change(f.path, func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, nil
}

func (f *writtenFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *writtenFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *writtenFile) sync(how func() error) error {
	d := f.disk
	if d.change(f.path, how); d.fault.isSet() {
		return nil
	}
	switch {
	case isLog(f.name):
		d.witness.note(f.name, f.length)
	case isManifest(f.name):
		if !f.listed { // Pebble would make the marker that names it before it synced the folder
			d.syncFolder()
			f.listed = true
		}
		// Pebble now deletes what the new entry has replaced, so this cannot wait.
		d.witness.note(f.name, f.length)
		d.witness.save()
	}
	return nil
}

func (f *writtenFile) Close() error {
	err := f.File.Close()
	f.disk.change(f.path, func() error { return err })
	return nil
}

// A tableFile names itself when a read fails. Pebble reads only within the size that the file once had.
type tableFile struct {
	vfs.File
	fault *fault
	path  string
}

func (f *tableFile) damaged(format string, args ...any) error {
	err := damaged(f.path, format, args...)
	f.fault.set(err)
	return err
}

func (f *tableFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	switch {
	case n == len(p):
	case errors.Is(err, io.EOF):
		err = f.damaged("is cut short")
	case errors.Is(err, syscall.EIO):
		err = f.damaged("cannot be read (%v)", err)
	}
	return n, err
}

type limitedFile struct {
	vfs.File
	part io.Reader
}

func (f *limitedFile) Read(p []byte) (int, error) { return f.part.Read(p) }
