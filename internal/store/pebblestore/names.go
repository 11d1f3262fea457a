package pebblestore

import (
	"strconv"
	"strings"
)

// These tell Pebble's files by their names.

func isManifest(name string) bool { return strings.HasPrefix(name, "MANIFEST-") }
func isOptions(name string) bool  { return strings.HasPrefix(name, "OPTIONS-") }
func isLog(name string) bool      { return logNumber(name) != 0 }
func isBlob(name string) bool     { return strings.HasSuffix(name, ".blob") }

// isTable includes blob files. Neither kind changes once it is written.
func isTable(name string) bool { return strings.HasSuffix(name, ".sst") || isBlob(name) }

// logNumber returns 0 for any other file.
func logNumber(name string) uint64 {
	digits, ok := strings.CutSuffix(name, ".log")
	if !ok {
		return 0
	}
	number, _ := strconv.ParseUint(digits, 10, 64)
	return number
}
