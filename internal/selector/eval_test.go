package selector

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"busway/internal/amqp/wire"
)

func TestThreeValuedLogic(t *testing.T) {
	m := newMessage(t, properties{"t": true, "f": false, "n": int32(1), "nil": nil})
	check(t, m, yes, "t", "t AND t", "t OR u", "u OR t", "f OR t", "NOT f", "t OR f AND f", "u IS NULL", "nil IS NULL",
		"t IS NOT NULL", "u + 1 IS NULL", "t = true", "t <> f", "not n = 2 aNd t")
	check(t, m, no, "f", "f AND u", "u AND f", "t AND f", "f OR f", "(t OR f) AND f", "NOT f AND f", "t IS NULL", "T IS NOT NULL")
	check(t, m, unknown, "u", "n", "NULL", "NOT u", "t AND u", "f OR u", "u = u", "u <> 1", "u + 1 = 1", "-u < 0",
		"u IN ('x')", "u NOT IN ('x')", "u NOT LIKE 'x'", "u BETWEEN 1 AND 2", "u NOT BETWEEN 1 AND 2")
}

func TestNumbersFollowJava(t *testing.T) {
	m := newMessage(t, properties{"i": int32(7), "max": int32(math.MaxInt32), "min": int64(math.MinInt64),
		"f": float32(0.1), "d": 0.1, "u": uint32(7), "odd": int32(1<<24 + 1)})
	check(t, m, yes, "i = 7.", "i = 7L", "i = 07", "i = 0x7", "i = .7E1", "i = 70e-1", "i = 7f", "i = 7D", "i = u", "017 = 15", "0x1F = 31",
		"0x1e+1 = 31", "0xFFFFFFFF = 4294967295", "1 + i * 2 = 15", "(1 + i) * 2 = 16", "i / 2 = 3", "-i / 2 = -3", "i / 2.0 = 3.5", "+i = - -7",
		"max + 1 < 0", "max + 1L > 0", "min = -9223372036854775808", "min / -1 = min", "-min = min", "min + 1 <> min",
		"f = 0.1f", "d = 0.1", "f <> d", "f * 10 = 1", "odd = 16777216f", "odd <> 16777216.0", "i / 0.0 > 1e308",
		"i >= 7", "i <= 7", "i BETWEEN 7 AND 7", "i NOT BETWEEN 8 AND 6", "i NOT BETWEEN 8 AND none")
	check(t, m, no, "i < 7", "i > 7", "i BETWEEN 8 AND 6", "i NOT BETWEEN 1 AND 7", "i BETWEEN 8 AND none")
	check(t, m, unknown, "i / 0 = 1", "i % 0 = 1", "i BETWEEN 1 AND none")
}

func TestStrings(t *testing.T) {
	m := newMessage(t, properties{"s": "it's", "sym": wire.Symbol("x"), "é$_1": "", "n": "1", "bin": []byte("x")})
	check(t, m, yes, "s = 'it''s'", "sym = 'x'", "é$_1 = ''", "s <> sym", "sym IN ('a', 'x')", "s NOT IN ('it')", "bin IS NOT NULL")
	check(t, m, no, "sym = 'X'", "sym = 'x '", "n = 1", "n <> 1", "n > 0", "bin = 'x'", "bin = bin")
	check(t, m, unknown, "n + 1 = 2", "-n = -1")
}

func TestHeaderNames(t *testing.T) {
	m := newMessage(t, properties{"JMSType": "hidden", "JMSXAppID": "app"},
		"ID:1", []byte("ann"), nil, "order", nil, "c", nil, nil, time.UnixMilli(900), time.UnixMilli(500), "g", uint32(3))
	check(t, m, yes, "JMSDeliveryMode = 'PERSISTENT'", "JMSPriority = 7", "JMSMessageID = 'ID:1'", "JMSCorrelationID = 'c'",
		"JMSTimestamp = 500", "JMSType = 'order'", "JMSExpiration = 900", "JMSDeliveryTime = 500", "NOT JMSRedelivered",
		"JMSXGroupID = 'g'", "JMSXGroupSeq = 3", "JMSXUserID = 'ann'", "JMSXDeliveryCount = 1", "JMSXAppID = 'app'", "jmstype IS NULL")
	if !mustParse(t, "JMSRedelivered AND JMSXDeliveryCount = 3").Matches(m, 2) {
		t.Error("earlier deliveries are not seen")
	}
}

func TestEverySpellingOfAnIDMatchesAndIsIndexed(t *testing.T) {
	for _, c := range []struct {
		sent      any
		spellings []string
	}{
		{"x", []string{"x", "ID:AMQP_NO_PREFIX:x"}},
		{"", []string{"", "ID:AMQP_NO_PREFIX:"}},
		{"ID:x", []string{"ID:x"}},
		{"ID:AMQP_ULONG:5", []string{"ID:AMQP_ULONG:5", "ID:AMQP_STRING:ID:AMQP_ULONG:5"}},
		{uint64(5), []string{"ID:AMQP_ULONG:5"}},
		{[]byte{0xab}, []string{"ID:AMQP_BINARY:AB"}},
		{wire.UUID{0xab}, []string{"ID:AMQP_UUID:ab000000-0000-0000-0000-000000000000"}},
	} {
		m := withIDs(t, c.sent, c.sent)
		messageKey, correlationKey := m.IDKeys()
		check(t, m, yes, "JMSMessageID = JMSCorrelationID")
		for name, key := range map[string]uint32{"JMSMessageID": messageKey, "JMSCorrelationID": correlationKey} {
			for _, id := range c.spellings {
				for _, form := range []string{"%s = '%s'", "'%[2]s' = %[1]s", "TRUE AND (a IS NULL AND (%s = '%s'))"} {
					source := fmt.Sprintf(form, name, id)
					check(t, m, yes, source)
					if got := mustParse(t, source).IndexKey(); got != key || got == 0 {
						t.Errorf("%s has the key %#x, want %#x", source, got, key)
					}
				}
				check(t, m, yes, name+" IN ('other', '"+id+"')")
				check(t, m, no, name+" <> '"+id+"'", name+" = '"+id+"0'")
			}
		}
	}
	check(t, withIDs(t, "x", "x"), yes, "JMSMessageID LIKE 'ID:AMQP%:x'", "JMSCorrelationID LIKE 'x'")
}

func TestOnlyADemandForOneIDIsIndexed(t *testing.T) {
	for _, source := range []string{"", "a = 'x'", "JMSType = 'x'", "JMSMessageID <> 'x'", "NOT JMSMessageID = 'x'", "JMSMessageID = a",
		"JMSMessageID = 1", "JMSMessageID = 'x' OR a", "a AND (JMSMessageID = 'x' OR b)", "(JMSMessageID = 'x') = FALSE"} {
		if key := mustParse(t, source).IndexKey(); key != 0 {
			t.Errorf("%q has the key %#x", source, key)
		}
	}
}

func TestLongListsAreNotNesting(t *testing.T) {
	m := newMessage(t, properties{"s": "9999"})
	check(t, m, yes, "s IN ("+numbered("'%d'", ",", 10_000)+")", numbered("s = '%d'", " OR ", 10_000))
}

func numbered(format, separator string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func TestJoinedStringsAreBounded(t *testing.T) {
	check(t, newMessage(t, properties{"s": strings.Repeat("x", MaxLength/2)}), unknown, "'' + s + s + s LIKE 'x%'")
}

func TestMatchesConcurrently(t *testing.T) {
	s := mustParse(t, "JMSMessageID LIKE '%1' AND JMSCorrelationID IN ('ID:AMQP_ULONG:1')")
	var wg sync.WaitGroup
	for id := range uint64(4) {
		m := withIDs(t, id, id)
		wg.Go(func() {
			for range 1000 {
				if s.Matches(m, 0) != (id == 1) {
					t.Errorf("wrong answer for ID %d", id)
					return
				}
			}
		})
	}
	wg.Wait()
}
