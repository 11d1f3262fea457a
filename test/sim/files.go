package sim

import "github.com/cockroachdb/pebble/v2/vfs"

// Files returns the disk's file system, until it is next wiped or restored, or loses power.
func (d *Disk) Files() *vfs.MemFS { return d.files }
