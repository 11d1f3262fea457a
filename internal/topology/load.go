package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Selection is an engine to run, and the bus that it belongs to.
type Selection struct {
	Bus    *Bus
	Engine *Engine
	// Reread reads the bus's files again. It is nil if there are none.
	Reread func() (*Bus, error)

	moved bool // by ListenOn
}

// Load reads bus files in order to run all their engines, or those named as ME1 or ME1@Bus1. It returns them in
// file order. Each document is validated alone, and an error has one line for each mistake.
func Load(paths []string, engines []string) ([]Selection, error) {
	documents := readFiles(paths)
	checkBusNames(documents)
	var all []Selection
	for _, bus := range busesOf(documents) {
		for _, e := range bus.Engines {
			all = append(all, Selection{Bus: bus, Engine: e, Reread: func() (*Bus, error) { return reread(paths, bus.Name, e.Name) }})
		}
	}
	selected, badName := selectEngines(all, engines)
	running := map[*Bus][]*Engine{}
	for _, s := range selected {
		running[s.Bus] = append(running[s.Bus], s.Engine)
	}
	// A mistake in a file may be why a name was not found.
	if err := cmp.Or(listMistakes(documents, running), badName); err != nil {
		return nil, err
	}
	return selected, nil
}

// reread returns a bus as its files have it now, for an engine that they may no longer have.
func reread(paths []string, busName, engine string) (*Bus, error) {
	documents := readFiles(paths)
	checkBusNames(documents)
	buses, running := busesOf(documents), map[*Bus][]*Engine{}
	i := slices.IndexFunc(buses, func(b *Bus) bool { return b.Name == busName })
	if i >= 0 && buses[i].Engine(engine) != nil {
		running[buses[i]] = []*Engine{buses[i].Engine(engine)}
	}
	if err := listMistakes(documents, running); err != nil {
		return nil, err
	} else if i < 0 {
		return nil, fmt.Errorf("%s: there is no bus %s any more; a bus cannot be renamed or removed while it runs", strings.Join(paths, ", "), busName)
	}
	return buses[i], nil
}

func selectEngines(all []Selection, names []string) ([]Selection, error) {
	if len(names) == 0 {
		return all, nil
	}
	wanted := map[*Engine]bool{}
	var errs []error
	for _, name := range names {
		var matches, known []string
		for _, s := range all {
			full := s.Engine.Name + "@" + s.Bus.Name
			if name == s.Engine.Name || name == full {
				wanted[s.Engine], matches = true, append(matches, full)
			}
			if strings.Contains(name, "@") {
				known = append(known, full)
			} else {
				known = append(known, s.Engine.Name)
			}
		}
		if len(matches) == 0 {
			errs = append(errs, fmt.Errorf("no engine is called %s%s", quote(name), newVocabulary(known).hint(name)))
		} else if len(matches) > 1 {
			errs = append(errs, fmt.Errorf("several buses have an engine %s; write %s", quote(name), alternatives(matches)))
		}
	}
	return slices.DeleteFunc(all, func(s Selection) bool { return !wanted[s.Engine] }), errors.Join(errs...)
}

// Parse reads a bus file from memory, as if to run all its engines. name stands for the file in mistakes.
func Parse(name string, text []byte) ([]*Bus, error) {
	documents := readDocuments(name, text)
	checkBusNames(documents)
	if err := listMistakes(documents, nil); err != nil {
		return nil, err
	}
	return busesOf(documents), nil
}

// Check reads bus files as Parse does, and also checks that the links and routes of their buses agree.
func Check(paths []string) ([]*Bus, error) {
	documents := readFiles(paths)
	checkBusNames(documents)
	checkAgreement(documents)
	if err := listMistakes(documents, nil); err != nil {
		return nil, err
	}
	return busesOf(documents), nil
}

// Default returns the bus that runs when there is no bus file: one engine, on listen if that is not "", with any
// queue made on first use.
func Default(listen string) (*Bus, error) {
	listen = cmp.Or(listen, "127.0.0.1:5672")
	if err := checkListen(listen, false); err != nil {
		return nil, err
	}
	buses, err := Parse("the default bus", fmt.Appendf(nil,
		`{bus: Bus1, engines: {ME1: {address: %q, admin: "127.0.0.1:8672"}}, queues: {"*": {}}}`, listen))
	if err != nil {
		return nil, err
	}
	return buses[0], nil
}

// ListenOn returns the selection with its engine bound to another address than the file says.
func (s Selection) ListenOn(listen string) (Selection, error) {
	moved := *s.Engine
	moved.Listen = listen
	s.Engine, s.moved = &moved, true
	return s, checkListen(listen, s.Bus.exposable)
}

// AdminOn returns the selection with another admin address than the file says.
func (s Selection) AdminOn(listen string) (Selection, error) {
	moved := *s.Engine
	moved.Admin = listen
	s.Engine = &moved
	return s, checkListen(listen, s.Bus.exposable)
}

// Listens returns the addresses of which a process of the engine binds the first that it can.
func (s Selection) Listens() []string {
	if s.moved || slices.ContainsFunc(s.Bus.spec.Engines, func(e *engineSpec) bool { return string(e.Name) == s.Engine.Name && e.Listen != "" }) {
		return []string{s.Engine.Listen}
	}
	return s.Engine.Addresses
}

func checkListen(listen string, exposable bool) error {
	var address endpoint
	if err := address.set(listen); err != nil {
		return fmt.Errorf("the address to listen on, %s, %w", quote(listen), err)
	}
	if !address.socket().loopback && !exposable {
		return fmt.Errorf("%s is beyond loopback, and open to anyone; to listen there, write a bus file, and %s", quote(listen), howToExpose)
	}
	return nil
}

// checkBusNames ignores case, because each name becomes a folder.
func checkBusNames(documents []*document) {
	first := map[string]*document{}
	for _, d := range documents {
		if d.bus == nil || d.bus.Name == "" {
			continue
		}
		folder := strings.ToLower(d.bus.Name)
		if other := first[folder]; other != nil {
			d.report(d.origins[&d.spec.Bus], "%s is already described at %s; each bus has one document and its own name",
				quote(d.bus.Name), other.where(&other.spec.Bus))
		} else {
			first[folder] = d
		}
	}
}

func busesOf(documents []*document) []*Bus {
	var buses []*Bus
	for _, d := range documents {
		if d.bus != nil {
			buses = append(buses, d.bus)
		}
	}
	return buses
}
