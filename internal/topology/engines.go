package topology

import (
	"regexp"
	"strings"
)

func (d *document) buildEngines() vocabulary {
	var names []string
	folders := map[string]*engineSpec{}
	for _, s := range d.spec.Engines {
		e := s.engine()
		d.bus.Engines, names = append(d.bus.Engines, e), append(names, e.Name)
		d.onlyFor[&s.Listen], d.onlyFor[&s.Admin], d.onlyFor[&s.MaxMemory], d.onlyFor[&s.MaxClientMemory] = e.Name, e.Name, e.Name, e.Name
		if other := folders[strings.ToLower(e.Name)]; other != nil {
			d.report(d.origins[s], "the name differs only in case from %s, so the two could share a store's folder; "+
				"rename one", quote(string(other.Name)))
		}
		folders[strings.ToLower(e.Name)] = s
		d.checkStore(s)
	}
	d.checkListeners()
	return newVocabulary(names)
}

// storeForm has no @ beyond the host. One there is part of a password, which would be taken for a name and shown.
var storeForm = regexp.MustCompile(`^postgres(ql)?://([^/?#@]*@)?[^@]*$`)

func (d *document) checkStore(s *engineSpec) {
	d.onlyFor[&s.Store] = string(s.Name)
	if len(s.Address) > 1 && !d.has(&s.Store) && !d.unclear[s] {
		d.report(d.origins[&s.Address], `a list of addresses needs "store", for the standbys to share; add one, or give one address`)
	}
	if s.Store != "" && !storeForm.MatchString(string(s.Store)) {
		d.reportLocal(d.origins[&s.Store], `the value is not a PostgreSQL URL; write USER:PASSWORD@HOST/DATABASE after "postgres://", `+
			`and percent-encode any @, /, ? or # in the password`)
	}
}
