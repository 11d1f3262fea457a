package history

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"busway/internal/store"
	"busway/test/fuzz"
)

func blockOf(records []Record) []byte {
	l := &Log{journal: store.NewJournal(func() {}), settings: Settings{Keep: time.Hour}}
	for _, r := range records {
		l.RecordTrace(r.Time, r.Event, r.trace)
	}
	return l.block
}

// recordsOf leaves out those that a log would not have written.
func recordsOf(block []byte) (records []Record, err error) {
	err = readBlock(block, func(r *Record) {
		if r.Fate != Unrecorded && len(r.trace) > 0 && len(r.Detail) <= 2*maxTextSize && len(records) < 1000 {
			records = append(records, Record{r.Event, r.Time, slices.Clone(r.trace)})
		}
	})
	return records, err
}

func FuzzABlockThatIsReadCanBeSearchedAndWrittenAgain(f *testing.F) {
	f.Add(blockOf([]Record{
		{Event{Consumed, "queue:a:ME1", "app"}, 1000, []byte("\x03id1\x00")},
		{Event{Consumed, "queue:a:ME1", "app"}, 1000, []byte("\x03id2\x01c\x01n\x02\x54\x07")},
		{Event{Deleted, "queue:b:ME1", ""}, 2000, []byte("\x03id2\x00")},
	}))
	f.Fuzz(func(t *testing.T, block []byte) {
		fuzz.AllocatesAtMost(t, 8*len(block), func() { _ = readBlock(block, func(*Record) {}) })
		records, _ := recordsOf(block) // those before a fault count too
		for _, r := range records {
			m := r.Message()
			if fields := m.Fields(0); r.Fate.String() == "" || len(r.ID()) > len(r.trace) || len(fields.Property("n").Text) > len(r.trace) {
				t.Fatalf("%+v gives more than it has", r)
			}
		}
		if again, err := recordsOf(blockOf(records)); err != nil || !reflect.DeepEqual(again, records) {
			t.Fatalf("%+v comes back as %+v, %v", records, again, err)
		}
	})
}
