package pebblestore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// Pebble's log is blocks of chunks, and a commit is one or more chunks. A chunk's header is a checksum, its length, its
// kind and the log's number; in all logs but a store's first, an offset follows. Where no header fits, a block is
// padded. A closed log ends in a short header with the next number and no checksum.
const (
	logBlock    = 32 << 10
	shortHeader = 4 + 2 + 1 + 4
	longHeader  = shortHeader + 8
)

// The kinds of chunk with a short header. With a long one, each is longKinds more.
const (
	wholeChunk = 5
	firstChunk = 6
	lastChunk  = 8
	longKinds  = 4
)

// A logSurvey is what a log holds. Pebble's own reader cannot say: it takes most damage for a torn end, and may search
// a torn end for a flipped bit for a second.
type logSurvey struct {
	whole      int64  // where the unbroken run of commits ends
	first, end uint64 // their sequence numbers; 0 if there are none
	closed     bool   // the log's end follows them
	// resumes says that a commit starts after the break. Each is synced before the next is written, so no power cut
	// made that break.
	resumes bool

	header int // the size of the good chunks' headers
	number uint32
	broken bool
	head   []byte // the start of the commit whose chunks are being read
}

func surveyLog(log io.Reader, number uint64) (*logSurvey, error) {
	s, block := &logSurvey{header: shortHeader, number: uint32(number)}, make([]byte, logBlock)
	for offset := int64(0); !s.closed && !s.resumes; offset += logBlock {
		n, err := io.ReadFull(log, block)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		s.readBlock(block[:n], offset)
	}
	return s, nil
}

// hasAll reports whether a log of that length has no commit after the unbroken ones. Padding and an end are less than one.
func (s *logSurvey) hasAll(length int64) bool {
	return length < s.whole+int64(s.header)+batchrepr.HeaderLen
}

// readBlock goes from header to header, and never searches: a message may hold what looks like a chunk.
func (s *logSurvey) readBlock(block []byte, offset int64) {
	const checkedFrom = 6
	le := binary.LittleEndian
	for at := 0; at+s.header <= logBlock && at+shortHeader <= len(block); {
		chunk := block[at:]
		sum, kind, number, header := le.Uint32(chunk), chunk[6], le.Uint32(chunk[7:]), shortHeader
		if kind == wholeChunk && sum == 0 && number == s.number+1 && !s.broken {
			s.closed = true
			return
		}
		if kind > lastChunk {
			kind, header = kind-longKinds, longHeader
		}
		size := header + int(le.Uint16(chunk[4:]))
		if at += size; number != s.number || size > len(chunk) || sum != pebbleSum(chunk[checkedFrom:size]) {
			s.broken = true
			continue
		}
		s.header = header
		s.readChunk(kind, chunk[header:size], offset+int64(at))
	}
}

func (s *logSurvey) readChunk(kind byte, payload []byte, end int64) {
	starts := kind == wholeChunk || kind == firstChunk
	if s.broken {
		s.resumes = s.resumes || starts
		return
	}
	if starts {
		s.head = s.head[:0]
	}
	s.head = append(s.head, payload[:min(len(payload), batchrepr.HeaderLen-len(s.head))]...)
	if commit, ok := batchrepr.ReadHeader(s.head); ok && (kind == wholeChunk || kind == lastChunk) {
		if s.first == 0 {
			s.first = uint64(commit.SeqNum)
		}
		s.whole, s.end = end, uint64(commit.SeqNum)+uint64(commit.Count)
	}
}

// pebbleSum is the checksum in all of Pebble's files.
func pebbleSum(checked []byte) uint32 {
	const mask = 0xa282ead8
	return bits.RotateLeft32(crc32.Checksum(checked, castagnoli), 17) + mask
}
