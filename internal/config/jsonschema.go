package config

import (
	"encoding/json"
	"math"

	"github.com/creel/creel/internal/json5"
)

// Schema returns the config's JSON Schema, for editors. It describes a config in
// which each ${NAME} is already filled in.
func Schema() []byte {
	root := schema().jsonSchema()
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "Creel's config"
	data, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		panic(err) // only a default in the schema that is not JSON can cause it
	}
	return append(data, '\n')
}

func (r *rule) jsonSchema() map[string]any {
	if r.either != nil {
		options := make([]any, len(r.either))
		for i, option := range r.either {
			options[i] = option.jsonSchema()
		}
		return map[string]any{"anyOf": options}
	}
	out := map[string]any{"type": [...]string{"null", "boolean", "number", "string", "array", "object"}[r.kind]}
	add := func(applies bool, keyword string, value any) {
		if applies {
			out[keyword] = value
		}
	}
	add(r.enum != nil, "enum", r.enum)
	add(r.pattern != "", "pattern", r.pattern)
	add(r.nonEmpty, "minLength", 1)
	add(r.whole, "type", "integer")
	add(r.kind == json5.Number && !math.IsInf(r.min, 0), "minimum", r.min)
	add(r.kind == json5.Number && !math.IsInf(r.max, 0), "maximum", r.max)
	add(r.required != nil, "required", r.required)
	switch {
	case r.kind == json5.Array:
		out["items"] = r.each.jsonSchema()
	case r.each != nil:
		out["propertyNames"] = map[string]any{"anyOf": []any{r.names.jsonSchema(), map[string]any{"const": includeKey}}}
		out["properties"], out["additionalProperties"] = r.properties(), r.each.jsonSchema()
	case r.kind == json5.Object:
		out["properties"], out["additionalProperties"] = r.properties(), r.openness != closed
	}
	return out
}

func (r *rule) properties() map[string]any {
	properties := map[string]any{includeKey: map[string]any{"type": []string{"string", "array"}}}
	for _, name := range r.foreign {
		properties[name] = true
	}
	for _, f := range r.fields {
		property := f.jsonSchema()
		property["description"] = f.doc
		if f.fallback != "" {
			property["default"] = json.RawMessage(f.fallback)
		}
		properties[f.name] = property
	}
	return properties
}
