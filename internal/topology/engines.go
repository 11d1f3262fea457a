package topology

import "strings"

func (d *document) buildEngines() vocabulary {
	var names []string
	folders := map[string]*engineSpec{}
	for _, s := range d.spec.Engines {
		e := s.engine()
		d.bus.Engines, names = append(d.bus.Engines, e), append(names, e.Name)
		d.onlyFor[&s.Listen], d.onlyFor[&s.Admin], d.onlyFor[&s.MaxMemory] = e.Name, e.Name, e.Name
		if other := folders[strings.ToLower(e.Name)]; other != nil {
			d.report(d.origins[s], "the name differs only in case from %s, so the two could share a store's folder; "+
				"rename one", quote(string(other.Name)))
		}
		folders[strings.ToLower(e.Name)] = s
		if len(s.Address) > 1 {
			d.report(d.origins[&s.Address], `a list of addresses needs "store", which is not supported yet; give one address`)
		}
	}
	d.checkListeners()
	return newVocabulary(names)
}
