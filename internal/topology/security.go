package topology

func (d *document) checkExposure(listeners []listener) {
	for _, l := range listeners {
		if !l.loopback && !bool(d.spec.Insecure) {
			at := d.origins[l.field]
			at.field = &l.engine.Listen // unlike the address itself, this concerns only the engine that binds it
			d.reportLocal(at, `%s is beyond loopback, with no encryption or passwords; use 127.0.0.1, `+
				`or put "insecure: true" at the top of the document`, quote(string(l.text)))
		}
	}
}
