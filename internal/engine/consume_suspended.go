package engine

import "busway/internal/point"

// A suspendedFeed is a consumer of a destination that has `receive-allowed: false`. It gets nothing.
type suspendedFeed struct{ draining bool }

func (f *suspendedFeed) SetCredit(_ int, drain bool) { f.draining = drain }

func (f *suspendedFeed) Collect(spare []point.Delivery) ([]point.Delivery, bool) {
	return spare, f.draining
}

func (*suspendedFeed) Settle(any, point.Outcome)                       {}
func (*suspendedFeed) Claim(any, *Transaction)                         {}
func (*suspendedFeed) Flush(done func(error))                          { done(nil) }
func (*suspendedFeed) Err() error                                      { return nil }
func (*suspendedFeed) Close(_ point.Leaving, _ bool, done func(error)) { done(nil) }
