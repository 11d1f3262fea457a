//go:build race

package sim_test

import "runtime"

// Go 1.26 gives all the timers of a bubble one context in the race detector, which crashes now and then if two threads
// fire timers at once. The detector follows goroutines, not threads, so it needs no second one.
func init() { runtime.GOMAXPROCS(1) }
