package topology

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A shape is what the tags of one struct in the schema say.
type shape struct {
	keys     []key
	whole    []int         // the index path of the field that takes the whole value, if there is one
	names    vocabulary    // of the keys that work
	defaults reflect.Value // the struct before any key is read
}

type key struct {
	name  string
	field []int // an index path, since the key may be in an embedded struct
	tag   reflect.StructTag
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{defaults: reflect.New(t).Elem()}
	s.add(t, nil)
	var names []string
	for _, k := range s.keys {
		names = append(names, k.name)
	}
	s.names = newVocabulary(names)
	shapes.Store(t, s)
	return s
}

// add reads the tags of t, which is at path within the struct.
func (s *shape) add(t reflect.Type, path []int) {
	for i := range t.NumField() {
		f, index := t.Field(i), append(slices.Clone(path), i)
		if f.Anonymous {
			s.add(f.Type, index)
		}
		if f.Tag.Get("form") == "whole" {
			s.whole = index
		}
		if name := f.Tag.Get("key"); name != "" {
			s.keys = append(s.keys, key{name, index, f.Tag})
		}
		if text := f.Tag.Get("default"); text != "" {
			s.defaults.FieldByIndex(index).Set(tagValue(f.Type, text))
		}
	}
}

func (s *shape) key(name string) (key, bool) {
	if i := slices.IndexFunc(s.keys, func(k key) bool { return k.name == name }); i >= 0 {
		return s.keys[i], true
	}
	return key{}, false
}

func withDefaults[T any]() *T {
	v := shapeOf(reflect.TypeFor[T]()).defaults.Interface().(T)
	return &v
}

// tagValue reads a default or a bound as the file's own values are read.
func tagValue(t reflect.Type, text string) reflect.Value {
	v := reflect.New(t).Elem()
	if t.Kind() == reflect.Slice {
		for item := range strings.SplitSeq(text, ",") {
			v = reflect.Append(v, tagValue(t.Elem(), item))
		}
	} else if err := v.Addr().Interface().(scalar).set(text); err != nil {
		panic(fmt.Sprintf("topology: the tag value %q %v", text, err))
	}
	return v
}

// checkBounds's error continues a sentence that starts with the value found.
func checkBounds(v reflect.Value, tag reflect.StructTag) error {
	if least := tag.Get("min"); least != "" && v.Int() < tagValue(v.Type(), least).Int() {
		if tag.Get("default") == "" {
			return fmt.Errorf("is too small; use at least %s, or leave the key out for no limit", least)
		}
		return fmt.Errorf("is too small; use at least %s", least)
	}
	if most := tag.Get("max"); most != "" && v.Int() > tagValue(v.Type(), most).Int() {
		return fmt.Errorf("is too large; use at most %s", most)
	}
	return nil
}
