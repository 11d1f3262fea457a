package wire

import (
	"bytes"
	"math"
	"reflect"
	"testing"
)

var (
	someError = &Error{CondInvalidField, "in use", Map{{Symbol("invalid-field"), Symbol("container-id")}}}
	someMap   = Map{{Symbol("k"), "v"}}

	hotTransfer    = Transfer{Handle: 1, DeliveryID: Some(70000), DeliveryTag: []byte{1, 2, 3, 4}, MessageFormat: Some(0), State: State{TxnID: []byte("t")}}
	hotDisposition = Disposition{Role: Receiver, First: 70000, Last: 70100, Settled: true, State: State{Outcome: Accepted}}
	hotFlow        = Flow{Some(1), 2, 3, 4, Some(0), Some(6), Some(7), Some(8), true, true}
)

// performatives sets every field of every frame (2.7, 3.4, 3.5, 4.5, 5.3.3).
var performatives = []Performative{
	&Open{"id", "host", 512, 7, 1000, Symbols{"a"}, Symbols{"b", "c"}, someMap},
	&Begin{Some(0), 1, 2, 3, 4, Symbols{"a"}, Symbols{"b"}, someMap},
	&Attach{
		"name", 1, Sender, SendSettled, SettleSecond,
		&Source{
			"from", DurableUnsettledState, ExpireNever, 5, true, someMap, Symbols{"topic"}, DistributeCopy,
			[]Filter{NewFilter("f", DescSelectorFilter, "a = 1")}, State{Outcome: Modified, DeliveryFailed: true}, Symbols{"o"},
		},
		&Target{
			Address: "to", Durable: DurableConfiguration, ExpiryPolicy: ExpireLinkDetach, Timeout: 6,
			Dynamic: true, DynamicProperties: someMap, Capabilities: Symbols{"queue"},
		},
		nil, 9, 1 << 40, Symbols{"a"}, Symbols{"b"}, someMap,
	},
	&Attach{Role: Receiver, SenderSettleMode: SendUnsettled, Coordinator: &Coordinator{Symbols{"amqp:local-transactions"}}},
	&hotFlow, &Flow{},
	&hotTransfer, &Transfer{Settled: true, More: true, Aborted: true},
	&hotDisposition, &Disposition{First: 3, Last: 3},
	&Disposition{State: State{Outcome: Rejected, Error: someError, TxnID: []byte("t")}},
	&Disposition{State: State{Outcome: Released}},
	&Disposition{State: State{Outcome: Modified, UndeliverableHere: true, Annotations: AppendAny(nil, someMap)}},
	&Disposition{State: State{Outcome: Declared, TxnID: []byte("t")}},
	&Detach{1, true, someError}, &End{someError}, &Close{someError}, &Close{},
	&SASLMechanisms{Symbols{"PLAIN"}}, &SASLInit{"PLAIN", []byte("r"), "host"},
	&SASLChallenge{[]byte("c")}, &SASLResponse{[]byte("r")}, &SASLOutcome{SASLSysTemp},
}

// decodeLike decodes body as a performative of the same type as p.
func decodeLike(p Performative, body []byte) (Performative, error) {
	got := reflect.New(reflect.TypeOf(p).Elem()).Interface().(Performative)
	r := NewReader(body)
	r.Descriptor()
	got.Decode(&r)
	return got, r.Err()
}

func TestPerformativesRoundTrip(t *testing.T) {
	for _, p := range performatives {
		if got, err := decodeLike(p, p.Append(nil)); err != nil || !reflect.DeepEqual(got, p) {
			t.Errorf("got %+v, %v; want %+v", got, err, p)
		}
	}
}

// 2.7: what a peer leaves out takes the standard's default; 1.4: one symbol may stand for an array.
func TestDefaultsAndOtherSpellings(t *testing.T) {
	list := func(descriptor any, fields ...any) Described { return Described{descriptor, fields} }
	selector := Described{Symbol("apache.org:selector-filter:string"), "a = 1"}
	filters := Map{{Symbol("off"), nil}, {Symbol("on"), selector}}
	for want, input := range map[Performative]Described{
		&Open{ContainerID: "c", MaxFrameSize: math.MaxUint32, ChannelMax: math.MaxUint16}: list(DescOpen, "c"),

		&Begin{IncomingWindow: 1, HandleMax: math.MaxUint32}: list(DescBegin, nil, uint32(0), uint32(1)),
		&SASLMechanisms{Symbols{"PLAIN"}}:                    list(DescSASLMechanisms, Symbol("PLAIN")),
		&Attach{SenderSettleMode: SendUnsettled}:             list(DescAttach, "", uint32(0), false, uint8(0)),
		&Attach{SenderSettleMode: SendSettled}:               list(DescAttach, "", uint32(0), false, uint8(1)),
		&Disposition{First: 4, Last: 4}:                      list(DescDisposition, false, uint32(4), nil, nil, list(DescReceived, uint32(0), uint64(0))),

		&Attach{Source: &Source{Filters: []Filter{{"on", AppendAny(nil, selector)}}}}: list(
			DescAttach, "", uint32(0), false, nil, nil, list(Symbol("amqp:source:list"), nil, nil, nil, nil, nil, nil, nil, filters)),
	} {
		if got, err := decodeLike(want, AppendAny(nil, input)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if d, v := (Filter{Raw: AppendAny(nil, selector)}).Decode(); d != DescSelectorFilter || v != "a = 1" {
		t.Errorf("the filter decodes as %#x, %v", d, v)
	}
}

// 2.3.1.
func TestFrames(t *testing.T) {
	b := AppendFrame(nil, FrameAMQP, 258, &Detach{Handle: 1})
	if want := unhex("00000010 02 00 0102  00 5316 c0 03 01 5201"); !bytes.Equal(b, want) {
		t.Fatalf("got %x, want %x", b, want)
	}
	for cut := range b {
		if _, size, err := ParseFrame(b[:cut], 512); size <= cut || err != nil {
			t.Errorf("cut to %d bytes: size %d, %v", cut, size, err)
		}
	}
	f, size, err := ParseFrame(unhex("0000000d 03 01 0007 eeeeeeee 40 ff"), 512)
	if !reflect.DeepEqual(f, Frame{FrameSASL, 7, []byte{CodeNull}}) || size != 13 || err != nil {
		t.Errorf("with an extended header: %+v, %d, %v", f, size, err)
	}
	for _, bad := range []string{"00000201 02 00 0000", "00000007 02 00 0000", "00000008 01 00 0000", "00000008 03 00 0000"} {
		if _, _, err := ParseFrame(unhex(bad), 512); err == nil || err.Condition != CondFramingError {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func trafficRoundTrip(b []byte) error {
	b = hotFlow.Append(hotDisposition.Append(hotTransfer.Append(b)))
	var (
		transfer    Transfer
		disposition Disposition
		flow        Flow
	)
	r := NewReader(b)
	r.Descriptor()
	transfer.Decode(&r)
	r.Descriptor()
	disposition.Decode(&r)
	r.Descriptor()
	flow.Decode(&r)
	return r.Err()
}

func TestTrafficDoesNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 256)
	var err error
	if allocs := testing.AllocsPerRun(10, func() { err = trafficRoundTrip(buf) }); allocs != 0 || err != nil {
		t.Errorf("%v allocations, error %v", allocs, err)
	}
}

// BenchmarkTraffic encodes and decodes a transfer, a disposition and a flow.
func BenchmarkTraffic(b *testing.B) {
	buf := make([]byte, 0, 256)
	b.ReportAllocs()
	for b.Loop() {
		if err := trafficRoundTrip(buf); err != nil {
			b.Fatal(err)
		}
	}
}

// What decodes as a performative must encode to a fixed point, since termini and states are echoed.
func FuzzPerformative(f *testing.F) {
	for i, p := range performatives {
		f.Add(uint8(i), p.Append(nil))
	}
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		p, err := decodeLike(performatives[int(kind)%len(performatives)], body)
		if err != nil {
			return
		}
		encoded := p.Append(nil)
		if p, err = decodeLike(p, encoded); err != nil || !bytes.Equal(p.Append(nil), encoded) {
			t.Fatalf("%x became %x: %v", encoded, p.Append(nil), err)
		}
	})
}
