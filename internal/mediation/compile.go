package mediation

import (
	"errors"
	"fmt"
	"slices"

	"busway/internal/selector"
)

// A Step is one action, and an optional JMS selector that limits it to some messages.
type Step struct {
	Selector, Drop, Body, Route string
	Set                         []Assignment
}

// An Assignment gives an application property the value of an expression.
type Assignment struct {
	Name, Expression string
}

// A Mistake is something wrong with a step.
type Mistake struct {
	Step int    // its index, from 0
	Key  string // selector, drop, set, body or route; "" if the step has no action
	Name string // the property, for set
	Err  error  // one line
}

type step struct {
	selector    *selector.Selector
	action      *action
	expressions []*expression // one, or one for each name
	names       []string      // of the properties to set
}

// Compile parses and type-checks steps. It returns either a mediation or every mistake.
func Compile(steps []Step) (*Mediation, []Mistake) {
	m := &Mediation{steps: make([]step, len(steps))}
	var mistakes []Mistake
	for i, source := range steps {
		m.steps[i] = compileStep(source, func(key, name string, err error) {
			if err != nil {
				mistakes = append(mistakes, Mistake{Step: i, Key: key, Name: name, Err: err})
			}
		})
	}
	if mistakes != nil {
		return nil, mistakes
	}
	return m, nil
}

func compileStep(source Step, report func(key, name string, err error)) (s step) {
	var err error
	s.selector, err = selector.Parse(source.Selector)
	report("selector", "", err)

	add := func(a *action, name, text string) {
		if s.action != nil && s.action != a {
			report(a.key, "", fmt.Errorf("a step has one action, and this one has %s too: give each its own step", s.action.key))
		}
		e, err := compileExpression(text, a)
		report(a.key, name, err)
		s.action, s.expressions = a, append(s.expressions, e)
	}
	if source.Drop != "" {
		add(&dropAction, "", source.Drop)
	}
	for _, assignment := range source.Set {
		report(setAction.key, assignment.Name, checkName(assignment.Name, s.names))
		add(&setAction, assignment.Name, assignment.Expression)
		s.names = append(s.names, assignment.Name)
	}
	if source.Body != "" {
		add(&bodyAction, "", source.Body)
	}
	if source.Route != "" {
		add(&routeAction, "", source.Route)
	}
	if s.action == nil {
		report("", "", errors.New("a step needs one of drop, set, body and route"))
	}
	return s
}

func checkName(name string, earlier []string) error {
	switch {
	case name == "":
		return errors.New("a property needs a name")
	case slices.Contains(earlier, name):
		return fmt.Errorf("%q is set twice in one step", name)
	case selector.IsHeader(name), name == "JMSDestination", name == "JMSReplyTo": // to set one would do nothing
		return fmt.Errorf("%s is a header, and only application properties can be set", name)
	}
	return nil
}
