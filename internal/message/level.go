package message

import "slices"

// A Level is a message's reliability. A higher level promises more. The numbers are stored and transmitted.
type Level uint8

// The five levels. The zero Level means that none has been chosen.
const (
	BestEffort Level = iota + 1
	ExpressNonpersistent
	ReliableNonpersistent
	ReliablePersistent
	AssuredPersistent
)

var levelNames = []string{
	"best-effort-nonpersistent",
	"express-nonpersistent",
	"reliable-nonpersistent",
	"reliable-persistent",
	"assured-persistent",
}

// LevelNames lists the names of the levels, weakest first.
func LevelNames() []string { return slices.Clone(levelNames) }

// ParseLevel finds the level with the given name.
func ParseLevel(name string) (Level, bool) {
	level := Level(slices.Index(levelNames, name) + 1)
	return level, level.Valid()
}

// Valid reports whether l is one of the five levels.
func (l Level) Valid() bool { return l >= BestEffort && l <= AssuredPersistent }

// Persistent reports whether messages of this level survive a restart.
func (l Level) Persistent() bool { return l >= ReliablePersistent }

func (l Level) String() string {
	if !l.Valid() {
		return "unset"
	}
	return levelNames[l-1]
}
