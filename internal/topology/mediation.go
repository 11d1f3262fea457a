package topology

import (
	"cmp"
	"strings"

	"busway/internal/mediation"
	"busway/internal/selector"
)

const mediationPointPrefix = "_PM"

// A Mediation is what a destination's messages pass through before they reach it.
type Mediation struct {
	Destination string
	External    bool                 // a program consumes from the point, and Program is nil
	Program     *mediation.Mediation // the steps
	User        string               // whose roles its routes need; "" means each message's sender
	Point       *Route               // the mediation point, as a plain queue

	selector string
	steps    []mediation.Step
}

// Mediations returns the mediations, in file order.
func (b *Bus) Mediations() []*Mediation { return b.mediations }

// MediationOf returns the destination that a mediation point's name belongs to.
func MediationOf(pointName string) (destination string, ok bool) {
	if destination, ok = strings.CutPrefix(pointName, mediationPointPrefix); !ok {
		return "", false
	}
	return destination, destination != ""
}

func (d *document) buildMediations(members members) {
	for _, s := range d.spec.Mediations {
		m := &Mediation{Destination: string(s.Name), External: bool(s.External), User: string(s.User)}
		d.checkKindOfMediation(s)
		if len(s.Steps) > 0 {
			d.compile(s, m)
		}
		q := d.mediated(s)
		if d.has(&s.Member) {
			d.checkMember(&s.Member, members, q != nil && q.StrictOrder)
		}
		if q == nil || len(d.bus.Engines) == 0 {
			continue
		}
		member := cmp.Or(string(s.Member), q.Member, d.bus.working(d.bus.engineNames())[0])
		point := &Queue{
			Name: mediationPointPrefix + q.Name, Member: member, Owners: members.engines[member],
			MaxDepth: q.MaxDepth, MaxBytes: q.MaxBytes, MaxDeliveries: q.MaxDeliveries, RedeliveryDelays: q.RedeliveryDelays,
			Exception: q.Exception, Block: q.Block, StrictOrder: q.StrictOrder, Attributes: builtIn.values,
		}
		m.Point = &Route{Bus: d.bus.Name, Destination: point.Name, Attributes: point.Attributes}
		m.Point.placeOn(point)
		q.mediation, d.bus.mediations = m, append(d.bus.mediations, m)
	}
}

// mediated returns the definition of the destination that s is for, or nil.
func (d *document) mediated(s *mediationSpec) *Queue {
	at, name := d.origins[s], string(s.Name)
	switch q := cmp.Or(d.bus.named[name], d.bus.spaceNamed[name]); {
	case isPattern(name):
		d.report(at, "%s is a pattern; declare and mediate each queue by name", quote(name))
	case q == nil:
		d.report(at, "%s is not a declared queue or topic space of this bus%s", quote(name),
			cmp.Or(d.bus.queueNames.didYouMean(name), d.bus.spaceNames.didYouMean(name), "; declare it under queues"))
	case reservedPrefix(name) != "":
		d.report(at, "%s is an engine's own, and cannot be mediated; declare another exception destination", quote(name))
	default:
		return q
	}
	return nil
}

func (d *document) checkKindOfMediation(s *mediationSpec) {
	switch external := bool(s.External); {
	case external && d.has(&s.Steps):
		d.report(d.origins[s], `it has both "steps" and "external: true"; keep one`)
	case external && d.has(&s.Selector):
		d.report(d.origins[&s.Selector], "an external mediation gets every message; remove the key, and let the program choose")
	case external && d.has(&s.User):
		d.report(d.origins[&s.User], "an external mediation's program logs in by itself; remove the key, and give its user the mediator role")
	case !external && !d.has(&s.Steps) && !d.unclear[s]:
		d.report(d.origins[s], `it does nothing; add "steps", or "external: true"`)
	}
}

func (d *document) compile(s *mediationSpec, m *Mediation) {
	var only *selector.Selector
	m.selector, only = d.checkSelector(&s.Selector)
	var written []*stepSpec // of each of m.steps
	for _, spec := range s.Steps {
		step := spec.step()
		step.Selector, _ = d.checkSelector(&spec.Selector)
		if d.checkStep(spec, step) {
			m.steps, written = append(m.steps, step), append(written, spec)
		}
	}
	if len(m.steps) == 0 {
		return
	}
	program, mistakes := mediation.Compile(m.steps)
	if program != nil {
		m.Program = program.Only(only)
	}
	for _, mistake := range mistakes {
		spec := written[mistake.Step]
		d.report(cmp.Or(d.origins[spec.field(mistake.Key, mistake.Name)], d.origins[spec]), "%v", mistake.Err)
	}
}

// checkStep reports whether a step has exactly one action, with something to compile.
func (d *document) checkStep(spec *stepSpec, step mediation.Step) bool {
	var actions []string
	for _, key := range []string{"drop", "set", "body", "route"} {
		if d.has(spec.field(key, "")) {
			actions = append(actions, quote(key))
		}
	}
	switch {
	case len(actions) > 1:
		d.report(d.origins[spec], `the step has %s; give each a step of its own, starting with "-"`, strings.Join(actions, " and "))
	case len(actions) == 0 && !d.unclear[spec]:
		d.report(d.origins[spec], `the step does nothing; add "drop", "set", "body" or "route"`)
	}
	return len(actions) == 1 && (len(step.Set) > 0 || step.Drop+step.Body+step.Route != "")
}

// checkSelector returns "" and nil for a selector that is blank or wrong.
func (d *document) checkSelector(field *expression) (string, *selector.Selector) {
	text := string(*field)
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	parsed, err := selector.Parse(text)
	if err != nil {
		d.report(d.origins[field], "%v", err)
		return "", nil
	}
	return text, parsed
}

// step leaves out the selector, and any assignment whose expression could not be read.
func (s *stepSpec) step() mediation.Step {
	step := mediation.Step{Drop: string(s.Drop), Body: string(s.Body), Route: string(s.Route)}
	for _, a := range s.Set {
		if a.Expression != "" {
			step.Set = append(step.Set, mediation.Assignment{Name: string(a.Name), Expression: string(a.Expression)})
		}
	}
	return step
}

// field returns the field that a key sets. With a property, it is that property's entry under set.
func (s *stepSpec) field(key, property string) any {
	for _, a := range s.Set {
		if property != "" && string(a.Name) == property {
			return a
		}
	}
	return map[string]any{"selector": &s.Selector, "drop": &s.Drop, "set": &s.Set, "body": &s.Body, "route": &s.Route}[key]
}
