package mediation_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/mediation"
	"busway/internal/message"
)

const jmsType = "x-opt-jms-msg-type"

func TestEachKindOfBodyReadsAsJSON(t *testing.T) {
	for want, m := range map[string]amqp.Message{
		`[{"b":1,"a":[true,null,"x\n\u0001\""]}]`: {Value: `{"b": 0, "a": [true, null, "x\n\u0001\""], "b": 1}`},
		`[[1,2.5]]`:           {Data: [][]byte{[]byte("[1,"), {}, []byte("2.5]")}, Footer: amqp.Annotations{"x-sum": 1}},
		`["binary"]`:          {Value: []byte(`"binary"`)},
		`[{"total":12}]`:      {Annotations: amqp.Annotations{jmsType: int8(2)}, Value: props{"total": int16(12)}},
		`[[1,"a","AQ==",[]]]`: {Sequence: [][]any{{1, "a"}, {[]byte{1}, []any{}}}},
		`[[[1,2],["s"],[5]]]`: {Value: []any{[]int32{1, 2}, []amqp.Symbol{"s"}, []time.Time{time.UnixMilli(5)}}},
		`[{"7":0.5}]`:         {Value: map[any]any{7: float32(0.5)}},
		`[42]`:                {Value: uint16(42)},
	} {
		out, _ := mediate(t, m, mediation.Step{Body: "[json]"}, set("got", "text"))
		if got := out.ApplicationProperties["got"]; got != want || out.Footer != nil {
			t.Errorf("got %s with footer %v, want %s", got, out.Footer, want)
		}
	}
}

func TestNewBodyKeepsTheMessageConsistent(t *testing.T) {
	const (
		octets = "application/octet-stream"
		json   = "application/json"
	)
	build := func(jms any, contentType string, body any) amqp.Message {
		m := amqp.Message{Properties: &amqp.MessageProperties{MessageID: "m1"}, ApplicationProperties: props{"a": "b"}}
		if jms != nil {
			m.Annotations = amqp.Annotations{jmsType: jms, "x-other": "kept"}
		}
		if contentType != "" {
			m.Properties.ContentType = &contentType
		}
		if sections, ok := body.([][]byte); ok {
			m.Data = sections
		} else {
			m.Value = body
		}
		return m
	}
	for _, c := range []struct {
		name, expression string
		from, want       amqp.Message
	}{
		{"JMS text to bytes", "body", build(int8(5), "", "x"), build(int8(3), octets, data("x"))},
		{"JMS bytes to text", "text", build(int8(3), octets, data("x")), build(int8(5), "", "x")},
		{"JMS map to JSON", "json", build(int8(2), "", props{"n": 1}), build(int8(5), json, `{"n":1}`)},
		{"JMS object to text", "''", build(int8(1), "", []any{1}), build(int8(5), "", "")},
		{"value stays a value", "'y'", build(nil, "", "x"), build(nil, "", "y")},
		{"data stays data", "'y'", build(nil, "image/png", data("x")), build(nil, "text/plain; charset=utf-8", data("y"))},
		{"textual type stays", "'<y/>'", build(nil, "application/xml", data("x")), build(nil, "application/xml", data("<y/>"))},
		{"character set changes", "'y'", build(nil, "text/csv;charset=cp037", data("x")), build(nil, "text/csv; charset=utf-8", data("y"))},
		{"made map is sorted", "{'b': timestamp(0), 'a': json.?x, 'c': 1u}", build(nil, "", data("{}")),
			build(nil, json, data(`{"a":null,"b":"1970-01-01T00:00:00Z","c":1}`))},
	} {
		c.from.Properties.ContentEncoding = new("identity")
		if got, _ := mediate(t, c.from, mediation.Step{Body: c.expression}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v %+v, want %+v %+v", c.name, got, got.Properties, c.want, c.want.Properties)
		}
	}
}

func sized(size int) amqp.Message { return amqp.Message{Data: data(strings.Repeat("1", size))} }

func TestPropertyStepsKeepTheTailOfAnyMessageUnread(t *testing.T) {
	in := input(t, sized(2*mediation.MaxBodySize))
	in.ReadChunk = nil
	result, err := apply(t, in, set("a", "priority"), mediation.Step{Drop: "properties.a == 0 && text == ''"})
	if err != nil || result.Message.Tail != in.Message.Tail || !strings.HasSuffix(string(result.Message.Data), string(in.Message.Data)) {
		t.Errorf("tail %v, error %v", result.Message.Tail, err)
	}
}

func TestTailIsReadOnceAndGoesWithTheBody(t *testing.T) {
	in := input(t, sized(mediation.MaxBodySize))
	reads, read := 0, in.ReadChunk
	in.ReadChunk = func(tail message.Tail, i int) ([]byte, error) {
		reads++
		return read(tail, i)
	}
	result, err := apply(t, in, set("n", "size(text)"), mediation.Step{Body: "size(body) == properties.n ? text : ''"})
	if err != nil || reads != in.Message.Tail.Chunks() || result.Message.Tail != (message.Tail{}) ||
		len(result.Message.Data) < mediation.MaxBodySize {
		t.Errorf("%d reads, %d bytes, tail %v, error %v", reads, len(result.Message.Data), result.Message.Tail, err)
	}
}

func TestBodySizeIsLimited(t *testing.T) {
	for _, c := range []struct {
		size int
		step mediation.Step
		want string
	}{
		{mediation.MaxBodySize + 1, mediation.Step{Drop: "text == '' || true"}, "the most that a step can read"},
		{2 * mediation.MaxBodySize, mediation.Step{Drop: "json == 1"}, "the most that a step can read"},
		{mediation.MaxBodySize, mediation.Step{Body: "text + 'x'"}, "the new body takes more"},
		{mediation.MaxBodySize, mediation.Step{Body: "[text]"}, "the new body takes more"},
	} {
		if _, err := apply(t, input(t, sized(c.size)), c.step); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.step, err, c.want)
		}
	}
}

func TestFaultOfTheStoreIsToldApart(t *testing.T) {
	in, fault := input(t, sized(2*message.InlineSize)), errors.New("disk fault")
	in.ReadChunk = func(message.Tail, int) ([]byte, error) { return nil, fault }
	if _, err := apply(t, in, mediation.Step{Drop: "text == '' || true"}); !errors.Is(err, mediation.ErrUnreadable) || !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
}
