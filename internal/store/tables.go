package store

// A Table is the first byte of a key. Together the tables are the stored format; docs/architecture.md lists what
// follows that byte. The small tables that are rewritten sort before the large ones that are written once, so that
// their files need not overlap.
type Table byte

// The tables.
const (
	Identity  Table = 'A' // format version, owner, runs
	Counter   Table = 'C' // the next sequence number
	Holders   Table = 'H' // how many records refer to a large body, where that is not one
	Lists     Table = 'L' // each list's name and totals
	Receivers Table = 'R' // marks, floors and positions
	Senders   Table = 'S' // what each receiver last said of itself
	Bodies    Table = 'b' // chunks of large messages
	Messages  Table = 'm' // records of persistent lists
	Spill     Table = 'v' // records of non-persistent lists, dropped at start
)

// FirstBulkTable is the first of the tables that hold messages.
const FirstBulkTable = Bodies

// Key returns the key in this table with the given rest.
func (t Table) Key(rest string) []byte { return append([]byte{byte(t)}, rest...) }

// Bounds returns the range of keys that the table may hold.
func (t Table) Bounds() (from, to []byte) { return []byte{byte(t)}, []byte{byte(t) + 1} }
