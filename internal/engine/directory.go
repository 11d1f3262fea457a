package engine

import (
	"hash/maphash"
	"slices"
	"sync"

	"busway/internal/message"
	"busway/internal/topic"
)

// The directory finds who wants a publication. It has a lock of its own, so that doors match outside the engine's.
// It changes only inside Do.
type directory struct {
	mu     sync.RWMutex
	spaces map[string]*spaceDirectory
	// unheard is the engines that have not yet stated their subscriptions in this run. They may have new ones, so
	// they get every publication.
	unheard []string
}

type spaceDirectory struct {
	here      topic.Tree[*subscription]
	elsewhere topic.Tree[*interest] // on other engines of the bus
	proxies   topic.Tree[*interest] // from foreign buses
}

func (s *spaceDirectory) treeFor(i *interest) *topic.Tree[*interest] {
	if i.from.Foreign {
		return &s.proxies
	}
	return &s.elsewhere
}

func (d *directory) change(space string, f func(*spaceDirectory)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.spaces[space]
	if s == nil {
		s = new(spaceDirectory)
		d.spaces[space] = s
	}
	if f(s); s.here.Empty() && s.elsewhere.Empty() && s.proxies.Empty() {
		delete(d.spaces, space)
	}
}

func (d *directory) heard(engine string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unheard = slices.DeleteFunc(d.unheard, func(name string) bool { return name == engine })
}

// An audience is who wanted a publication when it was matched. Some of the subscriptions may have ended since.
type audience struct {
	subscriptions []*subscription
	engines       []string
	buses         []foreignSpace
}

type foreignSpace struct{ bus, space string }

// stored returns how many copies of a persistent publication are stored, and a number for the set of lists they go to.
func (a *audience) stored() (copies int, lists uint64) {
	for _, s := range a.subscriptions {
		if s.Subscription.Durable {
			copies, lists = copies+1, lists+s.ID
		}
	}
	for _, engine := range a.engines {
		lists += maphash.String(audienceSeed, engine)
	}
	for _, to := range a.buses {
		lists += maphash.Comparable(audienceSeed, to)
	}
	return copies + len(a.engines) + len(a.buses), lists
}

var audienceSeed = maphash.MakeSeed()

// match finds the audience of a publication: with onward, on other engines too. from is its publisher, if that is
// connected here.
func (d *directory) match(space, name string, m *message.Message, from *Client, onward bool) *audience {
	a := new(audience)
	d.mu.RLock()
	if onward {
		a.engines = append(a.engines, d.unheard...)
	}
	if s := d.spaces[space]; s != nil {
		s.here.Match(name, func(s *subscription) { a.subscriptions = append(a.subscriptions, s) })
		if onward {
			s.elsewhere.Match(name, func(i *interest) {
				if !slices.Contains(a.engines, i.from.Name) {
					a.engines = append(a.engines, i.from.Name)
				}
			})
		}
		s.proxies.Match(name, func(i *interest) {
			if to := (foreignSpace{i.from.Name, i.Into}); !slices.Contains(a.buses, to) {
				a.buses = append(a.buses, to)
			}
		})
	}
	d.mu.RUnlock()

	a.buses = slices.DeleteFunc(a.buses, func(to foreignSpace) bool { return m.HasLeft(to.bus) })
	a.subscriptions = slices.DeleteFunc(a.subscriptions, func(s *subscription) bool {
		own := from != nil && s.client == from || s.own != 0 && s.own == m.Publisher
		return s.NoLocal && own || !s.selector.Matches(m, 0)
	})
	return a
}
