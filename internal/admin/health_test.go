package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func probe(h *health) (answers string) {
	for _, serve := range []http.HandlerFunc{h.serveLive, h.serveReady} {
		answer := httptest.NewRecorder()
		serve(answer, nil)
		answers += fmt.Sprint(answer.Code, " ", answer.Body)
	}
	return answers
}

func TestADrainingEngineIsHealthyButNotReady(t *testing.T) {
	for draining, want := range map[bool]string{false: "200 ok\n200 ok\n", true: "200 ok\n503 the engine is draining\n"} {
		if got := probe(&health{draining: func() bool { return draining }}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProbesOfAHungEngineFailAndDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var looks atomic.Int32
		lock := make(chan struct{})
		defer close(lock)
		got := probe(&health{draining: func() bool {
			looks.Add(1)
			<-lock
			return false
		}})
		if hung := "503 the engine has not answered for 5s\n"; got != hung+hung || looks.Load() != 1 {
			t.Errorf("got %q, after %d looks", got, looks.Load())
		}
	})
}
