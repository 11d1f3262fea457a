package topology

import (
	"reflect"
	"strings"

	"busway/internal/message"
)

type object = map[string]any

// JSONSchema describes one document of a bus file, for editors. It is made from the types that read the file, and accepts
// whatever they do. It cannot say that a name must be declared.
func JSONSchema() map[string]any {
	schema := mappingSchema(reflect.TypeFor[busSpec]())
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "A Busway bus file"
	return schema
}

// valueSchema has the cases of decoder.value.
func valueSchema(t reflect.Type, tag reflect.StructTag) object {
	switch {
	case t.Kind() == reflect.Pointer:
		return mappingSchema(t.Elem())
	case tag.Get("form") == "sequence":
		return object{"type": "array", "minItems": 1, "items": valueSchema(t.Elem(), "")}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Pointer:
		return object{"type": []string{"object", "null"}, "additionalProperties": valueSchema(t.Elem(), "")}
	case t.Kind() == reflect.Slice:
		item := scalarSchema(t.Elem(), tag)
		return object{"anyOf": []object{item, {"type": "array", "minItems": 1, "items": item}}}
	}
	return scalarSchema(t, tag)
}

func mappingSchema(t reflect.Type) object {
	s := shapeOf(t)
	if s.whole != nil {
		return valueSchema(t.FieldByIndex(s.whole).Type, "")
	}
	properties, required := object{}, []string{}
	for _, k := range s.keys {
		property := valueSchema(t.FieldByIndex(k.field).Type, k.tag)
		if about := describeTags(k.tag); about != "" {
			property["description"] = about
		}
		if properties[k.name] = property; k.tag.Get("required") != "" {
			required = append(required, k.name)
		}
	}
	if len(required) > 0 {
		return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	}
	return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
}

func describeTags(tag reflect.StructTag) string {
	var sentences []string
	for _, t := range [][2]string{{"required", "For example: "}, {"default", "Default: "}, {"min", "At least: "}, {"max", "At most: "}} {
		if value := tag.Get(t[0]); value != "" {
			sentences = append(sentences, t[1]+value+".")
		}
	}
	return strings.Join(sentences, " ")
}

func scalarSchema(t reflect.Type, tag reflect.StructTag) object {
	text := func(pattern string) object { return object{"type": "string", "pattern": pattern} }
	var forms []object
	switch reflect.Zero(t).Interface().(type) {
	case flag:
		forms = []object{{"type": "boolean"}, text(`^([Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff]|[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee])$`)}
	case remedy:
		forms = []object{{"enum": []remedy{remedyBlock, remedyException}}}
	case level:
		forms = []object{{"enum": message.LevelNames()}}
	case priority:
		forms = []object{{"type": "integer", "minimum": 0, "maximum": 9}, text(`^\d$`)}
	case count:
		number := object{"type": "integer"}
		for bound, keyword := range map[string]string{"min": "minimum", "max": "maximum"} {
			if value := tag.Get(bound); value != "" {
				number[keyword] = tagValue(t, value).Int()
			}
		}
		forms = []object{number, text(`^[+-]?[\d_]+$`)}
	case byteSize:
		forms = []object{{"type": "integer"}, text(byteSizeForm.String())}
	case duration:
		forms = []object{{"const": 0}, text(`^\+?(0|([\d.]+[a-zµμ]+)+)$`)}
	default:
		return object{"type": []string{"string", "number", "boolean"}}
	}
	return object{"anyOf": append(forms, text(`\$\{`))}
}
