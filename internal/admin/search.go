package admin

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/selector"
)

// encodePlace spells where a search or a job goes on from. The client keeps that, so the engine keeps nothing.
func encodePlace(place any) string {
	b, _ := json.Marshal(place) // plain structs always encode
	return base64.RawURLEncoding.EncodeToString(b)
}

func decodePlace(text string, place any) error {
	if b, err := base64.RawURLEncoding.DecodeString(text); text != "" && (err != nil || json.Unmarshal(b, place) != nil) {
		return errors.New("`after` is not the `next` of an earlier answer")
	}
	return nil
}

func newFilter(selectorText string, ids ...string) (f engine.Filter, err error) {
	for _, id := range ids {
		if id = strings.TrimSpace(id); id != "" {
			f.IDs = append(f.IDs, string(message.BareID([]byte(id))))
		}
	}
	f.Selector, err = selector.Parse(selectorText)
	return f, err
}
