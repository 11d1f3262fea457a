package topology

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxValues bounds the nodes visited in one document, since aliases can multiply those written.
const maxValues = 5_000_000

// A decoder fills the schema's structs from YAML nodes. It reports each mistake and carries on.
type decoder struct {
	*document
	visited int
}

// spend counts nodes, and reports whether there is still room for them.
func (d *decoder) spend(n int, at origin) bool {
	if d.visited <= maxValues && d.visited+n > maxValues {
		d.report(at, "the document has more than %d values once its aliases are expanded", maxValues)
	}
	d.visited += n
	return d.visited <= maxValues
}

// value decodes n into v, and records where it came from. If v is a scalar or a list of them and n is wrong, v is
// left zero, so that later checks pass over it.
func (d *decoder) value(n *yaml.Node, v reflect.Value, tag reflect.StructTag, at origin) {
	at.secret = at.secret || tag.Get("secret") != ""
	d.origins[v.Addr().Interface()] = at
	n = unalias(n)
	if strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!") {
		d.report(at, "YAML tags such as %s are not supported; put the value in quotes, or use ${NAME}", at.quote(n.Tag))
	}
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.mapping(n, v.Elem(), at)
	case tag.Get("form") == "sequence":
		d.sequence(n, v, at)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Pointer:
		d.entries(n, v, tag, at)
	case v.Kind() == reflect.Slice:
		d.list(n, v, tag, at)
	case !d.scalar(n, v, tag, at):
		v.SetZero()
	}
}

// mapping decodes a struct. An empty value leaves every key at its default.
func (d *decoder) mapping(n *yaml.Node, v reflect.Value, at origin) {
	s := shapeOf(v.Type())
	v.Set(s.defaults)
	owner := v.Addr().Interface()
	d.origins[owner] = at
	if s.whole != nil {
		d.value(n, v.FieldByIndex(s.whole), "", at)
		return
	}
	if n.Kind != yaml.MappingNode && !isNull(n) {
		d.report(at, "found %s instead of keys%s", at.describe(n), keyHint(s, n.Value))
		d.unclear[owner] = true
		return
	}
	accounted := map[string]bool{} // keys that are there, if only misspelt
	for _, p := range d.pairs(n, at) {
		name, here := p.key.Value, at.moved(p.key)
		if k, ok := s.key(name); ok {
			accounted[name] = true
			field := v.FieldByIndex(k.field)
			d.value(p.value, field, k.tag, here.inside(name, field.Addr().Interface()))
			continue
		}
		d.unclear[owner] = true
		meant, _, _ := strings.Cut(name, ":")
		if looksSecret(name) || at.secret && (meant != name || isNull(p.value)) { // it may be a password, or one's second half
			d.report(here, "unknown key%s", keyHint(s, name))
		} else {
			d.report(here, "unknown key %s%s", quote(name), keyHint(s, name))
		}
		accounted[meant], accounted[s.names.nearest(name)] = true, true
	}
	for _, k := range s.keys {
		if example := k.tag.Get("required"); example != "" && !accounted[k.name] {
			d.report(at, "%q is missing; add a line like %q", k.name, k.name+": "+example)
		}
	}
}

func keyHint(s *shape, found string) string {
	if name, _, colon := strings.Cut(found, ":"); colon {
		if _, ok := s.key(name); ok {
			return "; put a space after the colon"
		}
	}
	return s.names.hint(found)
}

// entries decodes a mapping from names to structs.
func (d *decoder) entries(n *yaml.Node, v reflect.Value, tag reflect.StructTag, at origin) {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		fix := `write each as "NAME:", with its keys indented below`
		if shapeOf(v.Type().Elem().Elem()).whole != nil {
			fix = `write each as "NAME: VALUE"`
		}
		d.report(at, "found %s instead of names; %s", at.describe(n), fix)
		return
	}
	if example := tag.Get("required"); example != "" && len(n.Content) == 0 {
		d.report(at, "there must be at least one, like %s", example)
	} else if tag.Get("form") == "filled" && len(n.Content) == 0 {
		d.report(at, "the value is empty; fill it in or remove the key")
	}
	for _, p := range d.pairs(n, at) {
		here := at.moved(p.key)
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		entry := v.Index(v.Len() - 1)
		d.value(p.value, entry, "", here.inside(p.key.Value, nil))
		// A bad name is kept, so that what refers to it is not reported as well.
		if err := entry.Elem().Field(0).Addr().Interface().(scalar).set(p.key.Value); err != nil {
			d.report(here, "%s %v", quote(p.key.Value), err)
		}
	}
}

// sequence decodes a list of structs, which the path numbers from 1.
func (d *decoder) sequence(n *yaml.Node, v reflect.Value, at origin) {
	switch {
	case n.Kind != yaml.SequenceNode && !isNull(n):
		d.report(at, `found %s instead of a list; start each item with "- "`, at.describe(n))
	case len(n.Content) == 0:
		d.report(at, "the list is empty; fill it in or remove the key")
	case d.spend(len(n.Content), at):
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.value(item, v.Index(i), "", at.moved(item).inside(strconv.Itoa(i+1), nil))
		}
	}
}

// list decodes a list of scalars, for which one alone may stand.
func (d *decoder) list(n *yaml.Node, v reflect.Value, tag reflect.StructTag, at origin) {
	v.SetZero()
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	} else if n.Style == 0 && strings.Contains(n.Value, ",") {
		d.report(at, "%s has a comma; put a list in brackets, or one value in quotes", at.quote(n.Value))
		return
	}
	if len(items) == 0 {
		d.report(at, "the list is empty; fill it in or remove the key")
	}
	if !d.spend(len(items), at) {
		return
	}
	list, ok := reflect.MakeSlice(v.Type(), len(items), len(items)), true
	for i, item := range items {
		d.origins[list.Index(i).Addr().Interface()] = at.moved(item)
		ok = d.scalar(unalias(item), list.Index(i), tag, at.moved(item)) && ok
	}
	if ok {
		v.Set(list)
	}
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, tag reflect.StructTag, at origin) bool {
	if n.Kind != yaml.ScalarNode {
		d.report(at, "found %s instead of a single value", at.describe(n))
		return false
	}
	if isNull(n) || n.Value == "" {
		d.report(at, "the value is empty; fill it in or remove the key")
		return false
	}
	text, ok := d.expand(n.Value, at)
	if !ok {
		return false
	}
	err := errors.New("is empty")
	if text != "" {
		err = v.Addr().Interface().(scalar).set(text)
	}
	if err == nil {
		err = checkBounds(v, tag)
	}
	switch {
	case err == nil:
	case text == n.Value:
		d.report(at, "%s %v", at.quote(text), err)
	case at.secret:
		d.reportLocal(at, "what the environment gives %v", err)
	default:
		d.reportLocal(at, "%s (from %s) %v", at.quote(text), quote(n.Value), err)
	}
	return err == nil
}

var (
	variableUse  = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	variableForm = regexp.MustCompile(`^\$\{[A-Za-z_][A-Za-z0-9_]*\}$`)
)

// expand replaces each ${NAME}, and $${ by ${. Unlike os.Expand it leaves any other $ alone.
func (d *decoder) expand(text string, at origin) (string, bool) {
	ok := true
	text = variableUse.ReplaceAllStringFunc(text, func(use string) string {
		if strings.HasPrefix(use, "$$") {
			return use[1:]
		}
		if !variableForm.MatchString(use) {
			d.report(at, "%s is not a variable; write ${NAME}, with letters, digits and underscores only", at.quote(use))
			ok = false
			return ""
		}
		value, set := os.LookupEnv(use[2 : len(use)-1])
		if !set {
			d.reportLocal(at, "%s is not set; set it in the environment, or write the value here", use)
			ok = false
		}
		return value
	})
	return text, ok
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's keys once each, with those that it merges in (<<) after its own, which win.
func (d *decoder) pairs(n *yaml.Node, at origin) []pair {
	var pairs []pair
	taken, merged := map[string]bool{}, map[*yaml.Node]bool{}
	var add func(*yaml.Node)
	add = func(n *yaml.Node) {
		if merged[n] || !d.spend(len(n.Content), at) {
			return
		}
		merged[n] = true
		own, sources := d.ownPairs(n, at)
		for _, p := range own {
			if !taken[p.key.Value] {
				taken[p.key.Value] = true
				pairs = append(pairs, p)
			}
		}
		for _, source := range sources {
			add(source)
		}
	}
	add(n)
	return pairs
}

// ownPairs separates what is written in a mapping from the mappings that it merges in.
func (d *decoder) ownPairs(n *yaml.Node, at origin) (own []pair, sources []*yaml.Node) {
	lines := map[string]int{}
	for content := range slices.Chunk(n.Content, 2) {
		key, value := unalias(content[0]), content[1]
		here := at.moved(key)
		switch first, twice := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.report(here, "found %s instead of a key", at.describe(key))
		case key.Tag == "!!merge":
			sources = append(sources, d.mergeSources(unalias(value), here)...)
		case twice:
			fix := "keep one"
			if at.path == "" && key.Value == "bus" {
				fix = `put a line "---" between two buses`
			}
			d.report(here, "%s is already on line %d; %s", quote(key.Value), first, fix)
		default:
			lines[key.Value] = key.Line
			own = append(own, pair{key, value})
		}
	}
	return own, sources
}

func (d *decoder) mergeSources(n *yaml.Node, at origin) (sources []*yaml.Node) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	if !d.spend(len(items), at) {
		return nil
	}
	for _, item := range items {
		if item = unalias(item); item.Kind == yaml.MappingNode {
			sources = append(sources, item)
		} else {
			d.report(at, `"<<" merges keys, but found %s; write "<<: *anchor"`, at.describe(item))
		}
	}
	return sources
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func (o origin) describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.MappingNode && len(n.Content) > 0:
		return fmt.Sprintf("the key %s", o.quote(n.Content[0].Value))
	case n.Kind == yaml.MappingNode:
		return "{}"
	}
	return o.quote(n.Value)
}
