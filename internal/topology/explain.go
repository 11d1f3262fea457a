package topology

import (
	"fmt"
)

// An Explanation is what Resolve met on its way to a route.
type Explanation struct {
	Route      Route
	Aliases    []AliasStep
	Definition string // the entry of the bus file that the destination falls under; "" if it needs none
	Attributes []AttributeStep
	Via        []string // for a foreign bus: each bus that a via names, ending with the next hop

	sources sources
}

// An AliasStep is one alias, and the address that it gave.
type AliasStep struct{ Name, Target string }

// An AttributeStep is one attribute's value, and the entry of the bus file that decided it.
type AttributeStep struct {
	Key, Value string // Value is "" if the attribute is not set
	Entry      string // "" for the default
}

// Explain resolves an address as Resolve does. With an error, it has only the aliases that were followed.
func (b *Bus) Explain(a Address) (Explanation, error) {
	var e Explanation
	r, err := b.resolveAliased(a, &e)
	if err != nil {
		return Explanation{Aliases: e.Aliases}, err
	}
	e.Route = r
	if r.Link != nil {
		f := b.foreignBus(r.Bus)
		e.Definition = "foreign-buses." + f.name
		if stated := b.foreignDestinations[fullName{r.Destination, r.Bus}]; stated != nil {
			e.Definition = stated.entry
		}
		for ; f.via != ""; f = b.foreignBus(f.via) {
			e.Via = append(e.Via, f.via)
		}
	} else if r.Queue.stated != nil {
		e.Definition = r.Queue.stated.entry
	}
	e.listAttributes()
	return e, nil
}

func (e *Explanation) listAttributes() {
	a := e.Route.Attributes
	values := [attributeCount]any{
		a.DefaultReliability, a.MaxReliability, a.ProducerOverride, a.Priority, a.SendAllowed, a.ReceiveAllowed, a.RFH2,
	}
	for i, key := range attributeKeys {
		e.Attributes = append(e.Attributes, AttributeStep{key, fmt.Sprint(values[i]), e.sources.of(i).entry})
	}
	if link := e.Route.Link; (link == nil || link.MQ == nil) && !a.RFH2 {
		e.Attributes = e.Attributes[:attrRFH2]
	}
	if a.Priority < 0 {
		e.Attributes[attrPriority].Value = ""
	}
	if e.sources.of(attrDefaultReliability).values.DefaultReliability > a.MaxReliability {
		e.Attributes[attrDefaultReliability].Entry = e.sources.of(attrMaxReliability).entry
	}
}
