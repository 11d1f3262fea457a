package engine

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"busway/internal/message"
	"busway/internal/topic"
)

// The directory finds who wants a publication. It has a lock of its own, so that doors match outside the engine's.
// It changes only inside Do.
type directory struct {
	mu     sync.RWMutex
	spaces map[string]*spaceDirectory
	// The subscriptions of this engine, and the interests of the others, by their IDs.
	here      map[uint64]*subscription
	elsewhere map[uint64]*interest
	// unheard is the engines that have not yet stated their subscriptions in this run. They may have new ones, so
	// they get every publication.
	unheard []string
}

type spaceDirectory struct {
	here      topic.Tree[*subscription]
	elsewhere topic.Tree[*interest] // on other engines of the bus
	proxies   topic.Tree[*interest] // from foreign buses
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

func (d *directory) addSubscription(s *subscription) {
	d.change(s.Space, func(space *spaceDirectory) {
		space.here.Add(s.pattern, s)
		d.here[s.ID] = s
	})
}

func (d *directory) removeSubscription(s *subscription) {
	d.change(s.Space, func(space *spaceDirectory) {
		space.here.Remove(s.pattern, s)
		delete(d.here, s.ID)
	})
}

func (d *directory) addInterest(i *interest) {
	d.change(i.Space, func(space *spaceDirectory) {
		if i.from.Foreign {
			space.proxies.Add(i.pattern, i)
		} else {
			space.elsewhere.Add(i.pattern, i)
			d.elsewhere[i.ID] = i
		}
	})
}

func (d *directory) removeInterest(i *interest) {
	d.change(i.Space, func(space *spaceDirectory) {
		if i.from.Foreign {
			space.proxies.Remove(i.pattern, i)
		} else {
			space.elsewhere.Remove(i.pattern, i)
			delete(d.elsewhere, i.ID)
		}
	})
}

// setHeard says whether an engine has stated its subscriptions.
func (d *directory) setHeard(engine string, heard bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unheard = slices.DeleteFunc(d.unheard, func(name string) bool { return name == engine }); !heard {
		d.unheard = append(d.unheard, engine)
	}
}

// An audience is who wanted a publication when it was matched. Some of the subscriptions may have ended since.
type audience struct {
	subscriptions []*subscription
	engines       []string
	buses         []foreignSpace
	// direct is the subscriptions on other engines that get a copy of their own, and served what Message.Served must say.
	direct []addressee
	served string
}

type foreignSpace struct{ bus, space string }

// An addressee is one subscription on another engine.
type addressee struct {
	Engine string `json:"engine"`
	ID     uint64 `json:"id"`
}

func (a *audience) size() int {
	return len(a.subscriptions) + len(a.engines) + len(a.buses) + len(a.direct)
}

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
	for _, to := range a.direct {
		lists += to.ID
	}
	return copies + len(a.engines) + len(a.buses) + len(a.direct), lists
}

var audienceSeed = maphash.MakeSeed()

// match finds the audience of a publication: with onward, on other engines too. from is its publisher, if that is
// connected here.
func (d *directory) match(space, name string, m *message.Message, from *Client, onward bool) *audience {
	a := new(audience)
	d.mu.RLock()
	if a.served = m.Served; onward {
		a.engines, a.served = append(a.engines, d.unheard...), ""
	}
	if s := d.spaces[space]; s != nil {
		s.here.Match(name, func(s *subscription) {
			if len(s.Ancestors) == 0 || onward && d.takesOver(a, s.Ancestors) {
				a.subscriptions = append(a.subscriptions, s)
			}
		})
		if onward {
			s.elsewhere.Match(name, func(i *interest) {
				if len(i.Ancestors) == 0 && !slices.Contains(a.engines, i.from.Name) {
					a.engines = append(a.engines, i.from.Name)
				} else if len(i.Ancestors) > 0 && d.takesOver(a, i.Ancestors) {
					a.direct = append(a.direct, addressee{i.from.Name, i.ID})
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
	a.subscriptions = slices.DeleteFunc(a.subscriptions, func(s *subscription) bool { return !s.wants(m, from) || a.isServed(s.ID) })
	return a
}

// takesOver reports whether a subscription that has moved is now published to directly, which is once none of those
// that it used to be is still announced. They are then told to leave the publication alone, should it reach them.
func (d *directory) takesOver(a *audience, ancestors []uint64) bool {
	var served []byte
	for _, id := range ancestors {
		if s := d.here[id]; d.elsewhere[id] != nil || s != nil && !s.Withdrawn {
			return false
		}
		served = binary.BigEndian.AppendUint64(served, id)
	}
	a.served += string(served)
	return true
}

// isServed takes no notice of where each ID starts: they are random, and too long to turn up by chance.
func (a *audience) isServed(id uint64) bool {
	return a.served != "" && strings.Contains(a.served, string(binary.BigEndian.AppendUint64(nil, id)))
}

// only returns the audience of a copy that is addressed to one subscription here.
func (d *directory) only(id uint64, m *message.Message) *audience {
	d.mu.RLock()
	s := d.here[id]
	d.mu.RUnlock()
	if s == nil || !s.wants(m, nil) {
		return new(audience)
	}
	return &audience{subscriptions: []*subscription{s}}
}

// locate returns the topic space and audience that reach one subscription, or what it has become by moving, or nil.
func (d *directory) locate(id uint64) (space string, _ *audience) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if s := d.here[id]; s != nil {
		return s.Space, &audience{subscriptions: []*subscription{s}}
	} else if i := d.elsewhere[id]; i != nil {
		return i.Space, &audience{direct: []addressee{{i.from.Name, id}}}
	}
	for _, s := range d.here {
		if slices.Contains(s.Ancestors, id) {
			return s.Space, &audience{subscriptions: []*subscription{s}}
		}
	}
	for _, i := range d.elsewhere {
		if slices.Contains(i.Ancestors, id) {
			return i.Space, &audience{direct: []addressee{{i.from.Name, i.ID}}}
		}
	}
	return "", nil
}
