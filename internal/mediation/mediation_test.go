package mediation_test

import (
	"bytes"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/mediation"
	"busway/internal/message"
)

func TestExampleDropsSetsAndRoutes(t *testing.T) {
	for _, c := range []struct {
		properties props
		body       string
		tier       any
		drop       bool
		route      string
	}{
		{nil, `{"total": 5}`, "standard", false, ""},
		{props{"test": false}, `{"total": 1001}`, "gold", false, ""},
		{props{"test": "true", "region": "us"}, `{"total": 1000}`, "standard", false, ""},
		{props{"region": "eu"}, `{"total": 1000.5}`, "gold", false, "orders@Bus2"},
		{props{"test": true, "region": "eu"}, "not JSON", nil, true, ""},
	} {
		out, result := mediate(t, amqp.Message{ApplicationProperties: c.properties, Data: data(c.body)}, example...)
		if tier := out.ApplicationProperties["tier"]; tier != c.tier || result.Drop != c.drop || result.Route != c.route {
			t.Errorf("%v %s: tier %v, drop %v, route %q", c.properties, c.body, tier, result.Drop, result.Route)
		}
		if string(out.GetData()) != c.body {
			t.Errorf("the body became %q", out.GetData())
		}
	}
}

func TestExpressionValues(t *testing.T) {
	at := time.UnixMilli(1_700_000_000_000)
	m := amqp.Message{
		Header: &amqp.MessageHeader{Priority: 7},
		Properties: &amqp.MessageProperties{MessageID: "m1", CorrelationID: uint64(5), ReplyTo: new("replies"),
			Subject: new("order"), GroupID: new("g"), GroupSequence: new(uint32(3)), UserID: []byte("alice"),
			ContentType: new("application/json"), CreationTime: &at, AbsoluteExpiryTime: &at},
		ApplicationProperties: props{"s": "eu", "i": int32(2), "u": uint8(3), "f": float32(1.5), "bin": []byte{1},
			"at": at, "id": amqp.UUID{15: 1}, "nothing": nil, "a-b": true},
		Data: data(` {"z": 10, "price": 2.5, "id": 9007199254740993, "s": "a\"\u00e9", "none": null, "e": -1e2,
			"items": [{"n": 1}, {"n": 2}], "empty": {}, "yes": true, "no": false} `),
	}
	for expression, want := range (props{
		"[message_id, correlation_id, reply_to, subject].join(' ')": "m1 ID:AMQP_ULONG:5 replies order",
		"[group_id, user_id, content_type].join(' ')":               "g alice application/json",
		"[destination, topic, reliability].join(' ')":               "orders fx/eur assured-persistent",

		"priority * 10 + group_sequence":                                 int64(73),
		"creation_time == expiry_time && creation_time == properties.at": true,

		"properties.s.upperAscii()":   "EU",
		"properties.i + properties.u": int64(5),
		"properties.f":                1.5,
		"properties.bin":              []byte{1},
		"properties.id":               "00000000-0000-0000-0000-000000000001",
		"properties['a' + '-b']":      true,
		"size(properties)":            int64(9),

		"properties.missing == null && properties['missing'] == null": true,
		"has(properties.missing) || 'missing' in properties":          false,
		"has(properties.nothing) && 'nothing' in properties":          true,
		"properties.?missing.orValue('x') + properties.?s.value()":    "xeu",
		"properties.exists(k, properties[k] == 'eu')":                 true,
		"[{'s': 'inner'}].map(properties, properties.s)[0]":           "inner",
		"properties.s in ['eu', 'us'] && !(properties.x in ['eu'])":   true,
		"properties.i in [1.0, 2.0]":                                  true,

		"properties.i == 2.0 && properties.f < 2 && priority > 6.5": true,

		"json.z * 1.5":           15.0,
		"json.z * json.price":    25.0,
		"json.z / 4":             int64(2),
		"json.z - 0.5":           9.5,
		"string(json.price * 3)": "7.5",
		"json.id":                int64(9007199254740993),
		"json.e":                 -100.0,
		"json.s":                 `a"é`,
		"json.?gone.orValue(1)":  int64(1),
		"json.?gone":             nil,
		"json.?z":                int64(10),

		"json.none == null && json.yes && !json.no":                         true,
		"json.items.filter(i, i.n > 1).map(i, i.n) == [2]":                  true,
		"json.items[0] == {'n': 1} && {'n': 1} == json.items[0]":            true,
		"json.map(k, k).join(',')":                                          "z,price,id,s,none,e,items,empty,yes,no",
		"optional.ofNonZeroValue(json.empty).hasValue()":                    false,
		"text.trim().startsWith('{') && size(body) == size(text)":           true,
		"text.matches('\"z\": [0-9]+') && text.indexOf('z') == 3":           true,
		"'%s-%d'.format([properties.s, json.z]).replace('-', '+')":          "eu+10",
		"timestamp(creation_time / 1000).getFullYear('UTC')":                int64(2023),
		"size(body + b'x') - size(body) == 1 && 'a,b'.split(',')[1] == 'b'": true,

		"priority > 5 ? 'high' : null": "high",
		"priority > 8 ? 'high' : null": nil,
		"3u":                           uint64(3),
	}) {
		t.Run(expression, func(t *testing.T) {
			out, _ := mediate(t, m, set("out", expression))
			if got := out.ApplicationProperties["out"]; !reflect.DeepEqual(got, want) {
				t.Errorf("got %#v, want %#v", got, want)
			}
		})
	}
}

func TestAbsentHeadersAndBodyAreEmpty(t *testing.T) {
	_, result := mediate(t, amqp.Message{Header: &amqp.MessageHeader{Durable: true}}, mediation.Step{
		Drop: "message_id + correlation_id + reply_to + subject + group_id + content_type + text == '' && " +
			"group_sequence + creation_time + size(body) + size(properties) == 0"})
	if !result.Drop {
		t.Error("something was not empty")
	}
}

func TestStepsSeeEarlierStepsButAssignmentsDoNotSeeEachOther(t *testing.T) {
	out, result := mediate(t, amqp.Message{ApplicationProperties: props{"a": "1", "b": "2", "gone": 1}, Value: `{"n": 1}`},
		mediation.Step{Set: []mediation.Assignment{assign("a", "properties.b"), assign("b", "properties.a"),
			assign("gone", "null"), assign("before", "size(properties)")}},
		mediation.Step{Body: "{'n': json.n + 1}"},
		mediation.Step{Selector: "a = '2'", Set: []mediation.Assignment{assign("n", "json.n"),
			assign("has", "'gone' in properties")}},
		mediation.Step{Selector: "a = '1'", Drop: "true"},
		mediation.Step{Drop: "properties.missing"},
		mediation.Step{Route: "properties.missing"},
		mediation.Step{Route: "content_type"},
		set("late", "true"))
	want := props{"a": "2", "b": "1", "before": int64(3), "n": int64(2), "has": false}
	if !reflect.DeepEqual(out.ApplicationProperties, want) || result.Drop || result.Route != "application/json" {
		t.Errorf("got %v, drop %v, route %q", out.ApplicationProperties, result.Drop, result.Route)
	}
}

func TestOnlyAnEditClearsShared(t *testing.T) {
	in := input(t, amqp.Message{Value: "x"})
	if result, _ := apply(t, in, mediation.Step{Drop: "text == 'y'"}); !reflect.DeepEqual(result.Message, in.Message) {
		t.Errorf("an unedited message became %+v", result.Message)
	}
	for _, s := range (steps{set("a", "1"), {Body: "'y'"}}) {
		if result, err := apply(t, in, s); err != nil || result.Message.Shared != (message.Shared{}) {
			t.Errorf("%+v: shared %v, error %v", s, result.Message.Shared, err)
		}
	}
}

func TestErrorsNameTheStepAndTheCause(t *testing.T) {
	for _, c := range []struct {
		step mediation.Step
		body any
		want string
	}{
		{set("t", "json.total"), "{}", "step 2 (set): t: column 5: no such key: total"},
		{set("t", "json.total"), "{", "the body cannot be read as json: unexpected end of JSON input"},
		{set("t", "json"), "1e999", "out of range"},
		{set("t", "json"), "[]", "t: expected a string, a number, a bool, bytes, a timestamp or null, found list"},
		{set("t", "text"), []byte{0xff}, "the body is not UTF-8 text"},
		{set("t", "text"), props{"a": 1}, "read it as json"},
		{set("t", "body"), props{"a": 1}, "read it as json"},
		{set("t", "1 / json"), "0", "column 3: division by zero"},
		{set("t", "text"), strings.Repeat("x", message.MaxHeadSize), "would take more than"},
		{set("t", "{'a': 1}[text]"), strings.Repeat("x\n", 9000), "no such key: x x"},
		{mediation.Step{Drop: "properties.amount > 5"}, "", "step 2 (drop): column 19: no such overload"},
		{mediation.Step{Drop: "json"}, "1", "expected a bool, found int"},
		{mediation.Step{Route: "json"}, "true", "step 2 (route): expected a string, found bool"},
		{mediation.Step{Route: "text"}, strings.Repeat("x", mediation.MaxRouteLength+1), "the address takes more"},
		{mediation.Step{Body: "properties.missing"}, "", "step 2 (body): expected a string, bytes, a map or a list, found null"},
		{mediation.Step{Body: "[0.0 / 0.0]"}, "", "NaN"},
		{mediation.Step{Body: "[int]"}, "", "JSON cannot hold"},
	} {
		_, err := apply(t, input(t, amqp.Message{Value: c.body}), set("first", "1"), c.step)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 400 || strings.Contains(err.Error(), "\n") {
			t.Errorf("%+v: got %.500v, want one short line with %q", c.step, err, c.want)
		}
	}
}

func TestApplyIsSafeForConcurrentUse(t *testing.T) {
	m := compile(t, mediation.Step{Body: "text.split('').map(c, c + properties.n).join('-')"})
	var group sync.WaitGroup
	for _, n := range []string{"1", "2", "3", "4"} {
		in := input(t, amqp.Message{ApplicationProperties: props{"n": n}, Value: "ab"})
		group.Go(func() {
			for range 500 {
				if result, err := m.Apply(in); err != nil || !bytes.HasSuffix(result.Message.Data, []byte("a"+n+"-b"+n)) {
					t.Errorf("got %q, %v", result.Message.Data, err)
					return
				}
			}
		})
	}
	group.Wait()
}
