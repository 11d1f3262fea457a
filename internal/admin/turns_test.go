package admin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestRequestsTakeTurnsAndTooManyAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int64
		finish := make(chan struct{})
		handler := inTurns(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if started.Add(1); r.Method == http.MethodPost {
				<-finish
			}
		}))
		ask := func(method string) *httptest.ResponseRecorder {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequest(method, "/", nil))
			return answer
		}
		for range maxRequests + maxWaitingRequests {
			go ask(http.MethodPost)
		}
		if synctest.Wait(); started.Load() != maxRequests {
			t.Errorf("%d requests are under way", started.Load())
		}
		if answer := ask(http.MethodPost); answer.Code != http.StatusTooManyRequests || !strings.Contains(answer.Body.String(), "64 wait") {
			t.Errorf("one too many: %d %s", answer.Code, answer.Body)
		}
		if answer := ask(http.MethodGet); answer.Code != http.StatusOK {
			t.Errorf("a read beside them: %d", answer.Code)
		}
		close(finish)
		if synctest.Wait(); started.Load() != maxRequests+maxWaitingRequests+1 {
			t.Errorf("%d requests were served", started.Load())
		}
	})
}
