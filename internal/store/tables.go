package store

// A Table is the first byte of a key. Together the tables are the stored format; docs/architecture.md lists what
// follows that byte. The small tables that are rewritten sort before the large ones that are written once, so that
// their files need not overlap.
type Table byte

// The tables.
const (
	Identity        Table = 'A' // format version, owner, runs
	Backup          Table = 'B' // only in a backup that has not been started
	Counter         Table = 'C' // the next sequence number
	Duplicates      Table = 'D' // keys that queues have had, by the second in which they are forgotten
	Gateways        Table = 'G' // whether each link is stopped, and the state of its MQ channels
	Holders         Table = 'H' // how many records refer to a body, where that is not one
	Interests       Table = 'I' // other engines' durable subscriptions
	Lists           Table = 'L' // each list's name and totals
	Origins         Table = 'O' // the last publication taken from each engine of another bus
	Pins            Table = 'P' // messages that wait for another engine's transaction
	Receivers       Table = 'R' // marks, floors and positions
	Senders         Table = 'S' // what each receiver last said of itself
	HistorySegments Table = 'T' // the times and size of each part of the history
	Subscriptions   Table = 'U' // this engine's durable ones
	Bodies          Table = 'b' // chunks of large messages, and publications that are stored once
	History         Table = 'h' // what became of messages
	Index           Table = 'i' // message and correlation IDs in deep persistent lists
	Messages        Table = 'm' // records of persistent lists
	Spill           Table = 'v' // records of non-persistent lists, dropped at start
	SpillIndex      Table = 'w' // their IDs, dropped at start
)

// Key returns the key in this table with the given rest.
func (t Table) Key(rest string) []byte { return append([]byte{byte(t)}, rest...) }

// Bounds returns the range of keys that the table may hold.
func (t Table) Bounds() (from, to []byte) { return []byte{byte(t)}, []byte{byte(t) + 1} }
