package auth

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"
)

type login func(host, user, password string) error

// withPasswords runs a test in simulated time, so that only the throttle's waits count.
func withPasswords(t *testing.T, test func(t *testing.T, p *passwords, hashes map[string]string, try login)) {
	synctest.Test(t, func(t *testing.T) {
		p, hashes := newPasswords(), map[string]string{}
		for user, password := range map[string]string{"alice": "right", "bob": "other", "long": strings.Repeat("x", MaxPassword)} {
			hashes[user] = quickHash(t, password)
		}
		test(t, p, hashes, func(host, user, password string) error { return p.check(t.Context(), hashes, host, user, password) })
	})
}

func quickHash(t *testing.T, password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	return string(hash)
}

func wantLogin(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("the login gives %v, want %v", got, want)
	}
}

func TestOnlyAUsersOwnPasswordIsTaken(t *testing.T) {
	withPasswords(t, func(t *testing.T, _ *passwords, hashes map[string]string, try login) {
		for range 2 { // the second time, the right ones are remembered
			wantLogin(t, try("h", "alice", "right"), nil)
			wantLogin(t, try("h", "bob", "other"), nil)
			wantLogin(t, try("h", "long", strings.Repeat("x", MaxPassword+1)), ErrWrongPassword)
			for _, user := range []string{"bob", "nobody", "nobody else", ""} {
				wantLogin(t, try("h", user, "right"), ErrWrongPassword)
				wantLogin(t, try("h", user, ""), ErrWrongPassword)
			}
		}
		hashes["alice"] = quickHash(t, "new")
		wantLogin(t, try("h", "alice", "right"), ErrWrongPassword)
		wantLogin(t, try("h", "alice", "new"), nil)
	})
}

func TestARightPasswordIsHashedOnce(t *testing.T) {
	withPasswords(t, func(t *testing.T, p *passwords, _ map[string]string, try login) {
		wantLogin(t, try("h", "alice", "right"), nil)
		for range cap(p.hashing) {
			p.hashing <- struct{}{}
		}
		wantLogin(t, try("elsewhere", "alice", "right"), nil)
		wantLogin(t, try("elsewhere", "bob", "other"), ErrBusy)
	})
}

func TestGuessesAreSlowedAndOthersAreNot(t *testing.T) {
	withPasswords(t, func(t *testing.T, _ *passwords, _ map[string]string, try login) {
		wantLogin(t, errors.Join(try("h", "alice", "right"), try("h", "bob", "other")), nil)
		var guesses atomic.Int64
		var guessers sync.WaitGroup
		for i := range 200 {
			guessers.Go(func() {
				if errors.Is(try("h", "alice", fmt.Sprint(i)), ErrWrongPassword) {
					guesses.Add(1)
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		wantLogin(t, errors.Join(try("elsewhere", "alice", "right"), try("h", "bob", "other")), nil)
		if waited := time.Since(start); waited != 0 {
			t.Errorf("others have waited %s", waited)
		}
		if guessers.Wait(); guesses.Load() < freeFailures || guesses.Load() > freeFailures+int64(loginPatience/userPause)+1 {
			t.Errorf("%d guesses were answered", guesses.Load())
		}
		wantLogin(t, try("h", "alice", "right"), nil)
	})
}

func TestTryingManyUsersIsSlowedToo(t *testing.T) {
	withPasswords(t, func(t *testing.T, _ *passwords, _ map[string]string, try login) {
		start := time.Now()
		for i := range freeFailures + 20 {
			wantLogin(t, try("h", fmt.Sprint("user", i), "guess"), ErrWrongPassword)
		}
		if took := time.Since(start); took != 20*hostPause {
			t.Errorf("they took %s", took)
		}
	})
}
