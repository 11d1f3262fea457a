package fuzz

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A script is the fuzzer's bytes, read as steps. A byte with its high bit set starts a step, and those that follow
// are its choices. So a mutation changes one step, and leaves the rest in line.
const (
	stepMark = 0x80
	maxSteps = 200
)

// choices are those of one step. Each that is left out is 0, which is always the ordinary one.
type choices []byte

func (c *choices) next() int {
	if len(*c) == 0 {
		return 0
	}
	n := (*c)[0]
	*c = (*c)[1:]
	return int(n)
}

func (c *choices) flag() bool   { return c.next()%2 == 1 }
func (c *choices) rarely() bool { return c.next()%16 == rare }

// rare is the choice that makes rarely true.
const rare = 15

func oneOf[T any](c *choices, options ...T) T { return options[c.next()%len(options)] }

// recent picks among the options that fit, counting back from the last.
func recent[T any](c *choices, options []*T, fits func(*T) bool) *T {
	n := c.next()
	if options = slices.DeleteFunc(slices.Clone(options), func(o *T) bool { return !fits(o) }); len(options) == 0 {
		return nil
	}
	return options[len(options)-1-n%len(options)]
}

// An action is a kind of step for an actor of type A. weight is how often it is among generated steps.
type action[A any] struct {
	name   string
	weight int
	do     func(A, *choices)
}

type actions[A any] []action[A]

// step spells a step, for a seed.
func (as actions[A]) step(name string, choices ...byte) []byte {
	i := slices.IndexFunc(as, func(a action[A]) bool { return a.name == name })
	if i < 0 {
		panic("there is no action " + name)
	}
	return append([]byte{stepMark | byte(i)}, choices...)
}

// generate makes steps from a number other than 0. Mutation alone is slow to find long scripts in which much happens.
func (as actions[A]) generate(seed uint64) (script []byte) {
	const steps, choicesEach = 60, 8
	var weighted []byte
	for i, a := range as {
		weighted = append(weighted, slices.Repeat([]byte{stepMark | byte(i)}, a.weight)...)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for i := 0; seed != 0 && i < steps; i++ {
		script = append(script, weighted[random.IntN(len(weighted))])
		for range choicesEach {
			script = append(script, byte(random.IntN(2)*random.IntN(stepMark)))
		}
	}
	return script
}

// play takes the steps of a script and then those that more generates, with a call of after behind each.
func (as actions[A]) play(t *testing.T, actor A, script []byte, more uint64, after func()) {
	isMark := func(b byte) bool { return b >= stepMark }
	script = slices.Concat(script, as.generate(more))
	for range maxSteps {
		start := slices.IndexFunc(script, isMark)
		if start < 0 {
			return
		}
		a, c := as[int(script[start]-stepMark)%len(as)], choices(script[start+1:])
		if script = c; slices.ContainsFunc(c, isMark) {
			c = c[:slices.IndexFunc(c, isMark)]
		}
		t.Log(a.name, c)
		a.do(actor, &c)
		after()
	}
}
