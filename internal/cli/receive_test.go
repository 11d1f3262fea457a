package cli

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"busway/internal/amqp/wire"
)

func TestReceiveTakesNoMoreThanItsCount(t *testing.T) {
	b := startBroker(t)
	if _, err := b.run(t, "", "send", "q", "m", "--count", "6000"); err != nil {
		t.Fatal(err)
	}
	if got, err := b.run(t, "", "receive", "q", "--count", "5000"); err != nil || got != strings.Repeat("m\n", 5000) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	if delivered, accepted := b.counts(); delivered != 5000 || accepted != 5000 {
		t.Errorf("%d were delivered and %d accepted", delivered, accepted)
	}
}

func TestTimeoutFailsOnlyAnUnmetCount(t *testing.T) {
	b := startBroker(t)
	if _, err := b.run(t, "", "receive", "q", "--timeout", "10ms"); err != nil {
		t.Error(err)
	}
	_, err := b.run(t, "", "receive", "q", "--timeout", "10ms", "--count", "2")
	wantError(t, err, "0 of 2 messages", "--timeout")
}

func TestWhatCannotBePrintedIsNotAccepted(t *testing.T) {
	b := startBroker(t)
	if _, err := b.run(t, "", "send", "q", "m"); err != nil {
		t.Fatal(err)
	}
	reader, stdout := io.Pipe()
	_ = reader.Close()
	root := newRootCommand()
	root.SetOut(stdout)
	root.SetArgs([]string{"receive", "q", "--url", b.url})
	if err := root.Execute(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	if delivered, accepted := b.counts(); delivered != 1 || accepted != 0 {
		t.Errorf("%d were delivered and %d accepted", delivered, accepted)
	}
}

func TestEveryTypeHasAJSONForm(t *testing.T) {
	body := wire.Map{
		{Key: int32(1), Value: []any{nil, math.NaN(), float32(0.1), wire.Char('é'), wire.Symbol("<s>"), []byte{0xff}}},
		{Key: "a", Value: wire.Array{time.UnixMilli(0), time.UnixMilli(1 << 50)}},
		{Key: "d", Value: wire.Described{Descriptor: uint64(9), Value: wire.Decimal32{1, 2, 3, 4}}},
		{Key: wire.UUID{15: 1}, Value: uint64(math.MaxUint64)},
	}
	const want = `{"00000000-0000-0000-0000-000000000001":18446744073709551615,"1":[null,"NaN",0.1,"é","<s>","/w=="],` +
		`"a":["1970-01-01T00:00:00Z","37648-05-06T22:07:22.624Z"],"d":{"descriptor":9,"value":"0x01020304"}}` + "\n"
	var out bytes.Buffer
	if err := formatBody(&out, wire.AppendAny(wire.AppendDescriptor(nil, wire.DescValue), body)); err != nil || out.String() != want {
		t.Errorf("got %s, %v; want %s", &out, err, want)
	}
}

func TestMalformedMessageIsTakenOnlyAsJSON(t *testing.T) {
	var out bytes.Buffer
	wantError(t, formatBody(&out, []byte{1, 2}), "malformed", "--json")
	if err := formatMessage(&out, []byte{1, 2}); err != nil || !strings.Contains(out.String(), `"message_base64":"AQI="`) {
		t.Errorf("got %s, %v", &out, err)
	}
}
