package mediation_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/mediation"
	"busway/internal/message"
)

func FuzzJSONThatAStepCopiesMeansTheSame(f *testing.F) {
	f.Add(`{"a": [1, -0.5e3, 9007199254740993, "\u00e9\n\ud83d\ude00", null, true], "": {}, "a": 2}`)
	f.Add(`[1, 2`)
	copying := compile(f, mediation.Step{Body: "[json]"})
	f.Fuzz(func(t *testing.T, text string) {
		m, _, err := message.Admit(encode(t, amqp.Message{Data: data(text)}), true, 1000)
		if err != nil {
			t.Fatal(err)
		}
		result, err := copying.Apply(mediation.Input{Message: m})
		if err != nil {
			return
		}
		var got, want any
		body, _ := message.ParseBody(message.BodyOf(result.Message.Data))
		if json.Unmarshal([]byte(text), &want) != nil || json.Unmarshal(body.Bytes, &got) != nil || !reflect.DeepEqual(got, []any{want}) {
			t.Fatalf("it becomes %s", body.Bytes)
		}
	})
}
