package pebblestore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble panics, in whichever goroutine, if it finds a blob file missing or its footer bad, or if any read fails while it
// rewrites one. All that is therefore found here first, and Pebble gets an error where it can bear one.

// A blob file is blocks, then an index of their offsets, then a footer. Each block has a trailer.
const (
	blobFooter   = 38
	blockTrailer = 1 + crc32.Size
)

// blobRewrite is what Pebble calls the new file of a rewrite. It makes that before it reads the old one.
const blobRewrite vfs.DiskWriteCategory = "pebble-blob-file-rewrite"

func (d *disk) blobPath(number fmt.Stringer) string {
	return d.PathJoin(d.dir, number.String()+".blob")
}

// rewriteBegins is called with Pebble's lock held, so the reading is left until later. One compaction runs at a time.
func (d *disk) rewriteBegins(info pebble.BlobFileRewriteInfo) {
	d.rewritten = d.blobPath(info.Input.DiskFileNum)
}

// checkRewritten reads every block of the file that is about to be rewritten.
func (d *disk) checkRewritten() (err error) {
	f, err := d.Open(d.rewritten)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	var buffer []byte
	read := func(offset, length uint64) bool {
		buffer = slices.Grow(buffer[:0], int(length))[:length]
		_, err = f.ReadAt(buffer, int64(offset))
		return err == nil
	}
	le := binary.LittleEndian
	if !read(uint64(f.(*blobFile).size-blobFooter), blobFooter) || !read(le.Uint64(buffer[4:]), le.Uint64(buffer[12:])+blockTrailer) {
		return err
	}
	const ownHeader, offsetsColumn = 4, 1
	index := colblk.DecodeBlock(slices.Clone(buffer[:len(buffer)-blockTrailer]), ownHeader)
	// The column has one more row than the block says, for the last block's end.
	offsets := colblk.DecodeColumn(&index, offsetsColumn, index.Rows()+1, colblk.DataTypeUint, colblk.DecodeUnsafeUints)
	for i := 0; i < index.Rows() && read(offsets.At(i), offsets.At(i+1)-offsets.At(i)); {
		i++
	}
	return err
}

// checkBlobs does for blob files what Pebble does for tables when it opens. It must come before any read or compaction.
func (d *disk) checkBlobs(db *pebble.DB) error {
	for blob := range db.DebugCurrentVersion().BlobFiles.All() {
		path, size := d.blobPath(blob.Physical.FileNum), int64(blob.Physical.Size)
		switch info, err := d.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
			return damaged(path, "is missing")
		case err != nil:
			return err
		case info.Size() != size:
			return damaged(path, "has %d bytes, not %d", info.Size(), size)
		}
	}
	return nil
}

// A blobFile checks what is read from it. Each of Pebble's reads is one block, which ends in its checksum, or the footer,
// which starts with it.
type blobFile struct {
	*tableFile
	size int64
}

func newBlobFile(f *tableFile) (vfs.File, error) {
	info, err := f.Stat()
	if err == nil && info.Size() < blobFooter {
		err = f.damaged("is cut short")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &blobFile{f, info.Size()}, nil
}

func (f *blobFile) ReadAt(p []byte, offset int64) (int, error) {
	if n, err := f.tableFile.ReadAt(p, offset); n < len(p) {
		return n, err
	}
	checked, sum := p[:len(p)-crc32.Size], p[len(p)-crc32.Size:]
	if offset+int64(len(p)) == f.size {
		sum, checked = p[:crc32.Size], p[crc32.Size:]
	}
	if pebbleSum(checked) != binary.LittleEndian.Uint32(sum) {
		return 0, f.damaged("has a wrong checksum for the %d bytes at %d", len(p), offset)
	}
	return len(p), nil
}
