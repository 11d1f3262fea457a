package topology

// A listener is a socket that an engine binds.
type listener struct {
	doc    *document
	engine *engineSpec
	field  any // the key that sets it
	text   endpoint
	socket
	machine string
}

// listeners lists the sockets of the engines whose address is known.
func (d *document) listeners() []listener {
	var all []listener
	for _, e := range d.spec.Engines {
		if len(e.Address) == 0 {
			continue
		}
		add := func(field any, text endpoint) {
			if text != "" {
				all = append(all, listener{d, e, field, text, text.socket(), e.Address[0].socket().machine()})
			}
		}
		if d.has(&e.Listen) {
			add(&e.Listen, e.Listen)
		} else {
			for _, address := range e.Address {
				all = append(all, listener{d, e, &e.Address, address, address.socket(), address.socket().machine()})
			}
		}
		add(&e.Admin, e.Admin)
		shared := map[endpoint]bool{} // the receiver channels on one address are told apart by their names
		for _, f := range d.spec.ForeignBuses {
			if l := f.MQLink; l != nil && l.Receiver != nil && string(l.Gateway) == string(e.Name) && !shared[l.Receiver.Listen] {
				shared[l.Receiver.Listen] = true
				add(&l.Receiver.Listen, l.Receiver.Listen)
			}
		}
	}
	return all
}

// clashes calls found for each listener that cannot be bound because of an earlier one.
func clashes(listeners []listener, found func(later, earlier listener)) {
	type place struct {
		machine string
		port    int
	}
	bound := map[place][]listener{}
	for _, l := range listeners {
		p := place{l.machine, l.port}
		for _, earlier := range bound[p] {
			if l.overlaps(earlier.socket) {
				found(l, earlier)
				break
			}
		}
		bound[p] = append(bound[p], l)
	}
}

func (d *document) checkListeners() {
	owners, shared := map[socket]*engineSpec{}, map[*engineSpec]bool{}
	for _, e := range d.spec.Engines {
		for _, address := range e.Address {
			at, found, s := d.origins[&e.Address], quote(string(address)), address.socket()
			switch other := owners[s]; {
			case s.port == 0 && len(d.spec.Engines) > 1:
				d.report(at, "%s has port 0, where the other engines cannot find it; choose a port", found)
			case other == e:
				d.report(at, "%s is in the list twice; give each standby its own address", found)
				shared[e] = true
			case other != nil:
				d.report(at, "%s is also the address of %s; give each engine its own", found, other.Name)
				shared[e] = true
			default:
				owners[s] = e
			}
		}
	}
	listeners := d.listeners()
	clashes(listeners, func(later, earlier listener) {
		if !shared[later.engine] || later.field != any(&later.engine.Address) {
			d.report(d.origins[later.field], "%s is already taken by %s; choose another port",
				quote(string(later.text)), d.origins[earlier.field].path)
		}
	})
	d.checkExposure(listeners)
}

func (d *document) checkRemotes(field *[]endpoint) {
	for _, remote := range *field {
		at, found, s := d.origins[field], quote(string(remote)), remote.socket()
		if s.host == "" || s.port == 0 {
			d.report(at, "%s cannot be dialled; give the host and port of the other bus's gateway", found)
		} else if e := d.bus.engineAt(s); e != nil {
			d.report(at, "%s is this bus's own engine %s; give the address of the other bus's gateway", found, e.Name)
		}
	}
}

// engineAt returns the engine that has that address, or nil.
func (b *Bus) engineAt(s socket) *Engine {
	for _, e := range b.Engines {
		for _, address := range e.Addresses {
			if endpoint(address).socket() == s {
				return e
			}
		}
	}
	return nil
}
