package topology

import (
	"fmt"
	"reflect"
	"slices"
)

// maxChanges is how many changes are listed.
const maxChanges = 100

// Changes lists the keys and entries in which a bus's document differs from an earlier one. It gives no values, which
// may be secret.
func (b *Bus) Changes(earlier *Bus) []string {
	changes := compareSpecs(nil, "", reflect.ValueOf(earlier.spec).Elem(), reflect.ValueOf(b.spec).Elem())
	if len(changes) == 0 && b.Digest != earlier.Digest {
		changes = []string{"keys have been written out, removed or put in another order"}
	}
	if len(changes) > maxChanges {
		changes = append(changes[:maxChanges], fmt.Sprintf("and %d more", len(changes)-maxChanges))
	}
	return changes
}

func compareSpecs(changes []string, path string, old, next reflect.Value) []string {
	s := shapeOf(old.Type())
	if s.whole != nil && !reflect.DeepEqual(old.Interface(), next.Interface()) {
		return append(changes, path[:len(path)-1]+": changed")
	}
	for _, k := range s.keys {
		switch a, b := old.FieldByIndex(k.field), next.FieldByIndex(k.field); {
		case reflect.DeepEqual(a.Interface(), b.Interface()):
		case a.Kind() == reflect.Pointer && !a.IsNil() && !b.IsNil():
			changes = compareSpecs(changes, path+k.name+".", a.Elem(), b.Elem())
		case a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Pointer && k.tag.Get("form") != "sequence":
			changes = compareEntries(changes, path+k.name+".", a, b)
		default:
			changes = append(changes, path+k.name+": changed")
		}
	}
	return changes
}

func compareEntries(changes []string, path string, old, next reflect.Value) []string {
	left := map[string]reflect.Value{}
	for _, entry := range old.Seq2() {
		left[entry.Elem().Field(0).String()] = entry.Elem()
	}
	for _, entry := range next.Seq2() {
		name := entry.Elem().Field(0).String()
		if was, ok := left[name]; ok {
			changes = compareSpecs(changes, path+name+".", was, entry.Elem())
		} else {
			changes = append(changes, path+name+": added")
		}
		delete(left, name)
	}
	start := len(changes)
	for name := range left {
		changes = append(changes, path+name+": removed")
	}
	slices.Sort(changes[start:])
	return changes
}

// Like reports whether a link's connections could go on under another definition of it. Either may be nil.
func (l *Link) Like(other *Link) bool {
	if l == nil || other == nil {
		return l == other
	}
	a, b := *l, *other
	a.Exception, a.MaxBytes, a.SendAllowed = b.Exception, b.MaxBytes, b.SendAllowed
	return reflect.DeepEqual(a, b)
}
