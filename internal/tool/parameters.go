package tool

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel/internal/boundedjson"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/spelling"
)

// A tool's parameters are the fields of its struct. The tags are json, doc, need
// (the call must give it), enum and min; both the schema and the checks come from
// them.
type parameter struct {
	reflect.StructField
	name string
	enum []string
}

var parameterCache sync.Map

func parametersOf(t reflect.Type) []parameter {
	if cached, ok := parameterCache.Load(t); ok {
		return cached.([]parameter)
	}
	var parameters []parameter
	for field := range t.Fields() {
		parameters = append(parameters, parameter{field, field.Tag.Get("json"), strings.Fields(field.Tag.Get("enum"))})
	}
	parameterCache.Store(t, parameters)
	return parameters
}

func (p parameter) needed() bool { return p.Tag.Get("need") != "" }

// members are the parameters of each object, if this one is an array of objects.
func (p parameter) members() []parameter {
	if p.Type.Kind() != reflect.Slice || p.Type.Elem().Kind() != reflect.Struct {
		return nil
	}
	return parametersOf(p.Type.Elem())
}

func objectSchema(t reflect.Type) map[string]any {
	properties, required := map[string]any{}, []string{}
	for _, p := range parametersOf(t) {
		schema := typeSchema(p.Type)
		schema["description"] = p.Tag.Get("doc")
		if len(p.enum) > 0 {
			schema["enum"] = p.enum
		}
		if least, err := strconv.Atoi(p.Tag.Get("min")); err == nil {
			schema["minimum"] = least
		}
		if properties[p.name] = schema; p.needed() {
			required = append(required, p.name)
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func typeSchema(t reflect.Type) map[string]any {
	switch t.Kind() {
	case reflect.Pointer:
		return typeSchema(t.Elem())
	case reflect.Struct:
		return objectSchema(t)
	case reflect.Slice:
		return map[string]any{"type": "array", "items": typeSchema(t.Elem())}
	case reflect.Map:
		return map[string]any{"type": "object", "additionalProperties": typeSchema(t.Elem())}
	case reflect.Bool:
		return map[string]any{"type": "boolean"}
	case reflect.Int:
		return map[string]any{"type": "integer"}
	case reflect.Float64:
		return map[string]any{"type": "number"}
	default:
		return map[string]any{"type": "string"}
	}
}

func describeType(t reflect.Type) string {
	switch name := typeSchema(t)["type"]; name {
	case "array":
		return fmt.Sprintf("an array of %ss", typeSchema(t.Elem())["type"])
	case "object":
		return "an object whose values are strings"
	case "integer":
		return "a whole number"
	default:
		return fmt.Sprint("a ", name)
	}
}

func decodeArguments(tool string, arguments []byte, into Call) error {
	if len(bytes.TrimSpace(arguments)) == 0 {
		arguments = []byte("{}")
	}
	if !utf8.Valid(arguments) {
		return fault.Input.Errorf("the arguments of %s are not UTF-8", tool).WithFix("send UTF-8; write other bytes with exec and base64")
	}
	return decodeObject(tool, arguments, reflect.ValueOf(into).Elem())
}

func decodeObject(owner string, text []byte, into reflect.Value) error {
	parameters := parametersOf(into.Type())
	var names []string
	for _, p := range parameters {
		names = append(names, p.name)
	}
	var given map[string]json.RawMessage
	if err := boundedjson.Unmarshal(text, &given); err != nil {
		return fault.Input.Errorf("%s takes a JSON object: %w", owner, err).WithFix("give one with some of %s", strings.Join(names, ", "))
	}
	for name := range given {
		if slices.Contains(names, name) {
			continue
		}
		for _, p := range parameters {
			if slices.ContainsFunc(p.members(), func(member parameter) bool { return member.name == name }) {
				return fault.Input.Errorf("%s has no parameter %q", owner, name).WithFix("it belongs in an object in the array %q", p.name)
			}
		}
		return fault.Input.Errorf("%s has no parameter %q", owner, name).WithFix("%s", spelling.Advice(name, names))
	}
	for i, p := range parameters {
		// Some models give null for every parameter that they do not use.
		if raw := given[p.name]; raw != nil && string(raw) != "null" {
			if err := p.decode(owner, raw, into.Field(i)); err != nil {
				return err
			}
		} else if p.needed() {
			return fault.Input.Errorf("%s needs %q", owner, p.name).WithFix("give %s: %s", describeType(p.Type), p.Tag.Get("doc"))
		}
	}
	return nil
}

func (p parameter) decode(owner string, raw []byte, into reflect.Value) error {
	wrong := func(want string) error {
		return fault.Input.Errorf("%q of %s is %.60s, and must be %s", p.name, owner, raw, want).WithFix("%s: %s", p.name, p.Tag.Get("doc"))
	}
	if p.members() != nil {
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil {
			return wrong(describeType(p.Type))
		}
		into.Set(reflect.MakeSlice(p.Type, len(items), len(items)))
		for i, item := range items {
			if err := decodeObject(fmt.Sprintf("%s[%d]", p.name, i), item, into.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	if json.Unmarshal(raw, into.Addr().Interface()) != nil {
		return wrong(describeType(p.Type))
	}
	if len(p.enum) > 0 && !slices.Contains(p.enum, into.String()) {
		return wrong("one of " + strings.Join(p.enum, ", "))
	}
	if least, err := strconv.ParseFloat(p.Tag.Get("min"), 64); err == nil {
		if number, _ := strconv.ParseFloat(string(raw), 64); number < least {
			return wrong(fmt.Sprint("at least ", least))
		}
	}
	return nil
}
