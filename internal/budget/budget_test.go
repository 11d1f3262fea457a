package budget_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"busway/internal/budget"
)

const mib = 1 << 20

func newPool() *budget.Pool {
	p := new(budget.Pool)
	p.SetLimit(64 * mib)
	return p
}

func TestOnlyAnAccountWithMoreThanItsShareOfATightPoolIsRefused(t *testing.T) {
	p := newPool()
	greedy, other := budget.Charge{Account: p.Open(nil)}, budget.Charge{Account: p.Open(nil)}
	if err := greedy.Take(31 * mib); err != nil || greedy.Account.Tight() {
		t.Fatalf("with room to spare: %v", err)
	}
	err := greedy.Take(2 * mib)
	if !errors.Is(err, budget.ErrExhausted) || !strings.Contains(err.Error(), "max-client-memory is 64 MiB") {
		t.Errorf("past its share: %v", err)
	}
	if err := other.Take(15 * mib); err != nil || !greedy.Account.Short() || other.Account.Short() {
		t.Errorf("within its share: %v", err)
	}
	if other.Set(0); greedy.Account.Short() {
		t.Error("an account is short in a pool that is not tight")
	}
}

func TestTheLargestAreEvictedOnceAndOthersWaitForThemToGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, evicted := newPool(), make(chan int, 10)
		var accounts []*budget.Account
		for n, size := range []int{10, 30, 20, 5} {
			accounts = append(accounts, p.Open(func(error) { evicted <- n }))
			accounts[n].Add(size * mib)
		}
		room := make(chan error, 1)
		go func() { room <- accounts[0].AwaitRoom() }()
		synctest.Wait()
		accounts[1].Add(40 * mib)
		synctest.Wait()
		if len(evicted) != 1 || <-evicted != 1 || len(room) != 0 || !errors.Is(accounts[1].AwaitRoom(), budget.ErrExhausted) {
			t.Fatal("the largest account was not the only one to be evicted, or nobody waits for it")
		}
		accounts[1].Close()
		if err := <-room; err != nil {
			t.Error(err)
		}
		p.SetLimit(8 * mib)
		synctest.Wait()
		if got := slices.Sorted(slices.Values([]int{<-evicted, <-evicted})); len(evicted) != 0 || !slices.Equal(got, []int{0, 2}) {
			t.Errorf("a lower limit has evicted %v and %d more", got, len(evicted))
		}
	})
}

func TestClosingGivesBackEverythingWhateverFollows(t *testing.T) {
	p := newPool()
	var running sync.WaitGroup
	for range 8 {
		a := p.Open(func(error) {})
		running.Go(a.Close)
		running.Go(func() {
			for n := range 100 {
				a.Add((n%3 - 1 + n%2) * mib)
			}
		})
	}
	if running.Wait(); p.Used() != 0 {
		t.Errorf("%d bytes are still charged", p.Used())
	}
}

func TestTheDefaultHasRoomForTenThousandIdleConnections(t *testing.T) {
	p, welcomed := new(budget.Pool), 0
	for p.SetLimit(256 * mib); p.Open(nil).Welcome() == nil; {
		welcomed++
	}
	if welcomed < 10_000 || welcomed > 12_000 {
		t.Errorf("%d connections were welcome", welcomed)
	}
}

func TestAnotherEnginesAccountHasAQuarterOfThePool(t *testing.T) {
	var pool budget.Pool
	pool.SetLimit(64 * mib)
	for range 20 {
		pool.Open(nil).Add(2 * mib)
	}
	application, engine := pool.Open(nil), pool.Open(nil)
	engine.StandForMany()
	if application.Affords(16*mib) || !engine.Affords(16*mib) || engine.Affords(20*mib) {
		t.Error("in a tight pool, only the engine should afford a quarter, and no more")
	}
}
