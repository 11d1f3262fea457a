package engine_test

import (
	"errors"
	"strings"
	"testing"

	"busway/internal/store"
	"busway/internal/store/storetest"
)

func TestAStoreRefusesAnotherEngine(t *testing.T) {
	disk := new(storetest.Memory)
	_, err := open(t, disk, "A")
	must(t, err)
	if _, err := open(t, disk, "B"); err == nil || !strings.Contains(err.Error(), "belongs to A@Y") {
		t.Errorf("the error is %v", err)
	}
}

func TestDamageIsReportedAtStart(t *testing.T) {
	for _, table := range []store.Table{store.Counter, store.Holders, store.Lists, store.Receivers, store.Senders} {
		disk := new(storetest.Memory)
		_, err := open(t, disk, "A")
		must(t, err)
		var damage store.Batch
		damage.Set(table.Key("12345678"), []byte{0xff}, nil)
		must(t, disk.Commit(t.Context(), &damage))
		if _, err := open(t, disk, "A"); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("table %c: the error is %v", table, err)
		}
	}
}
