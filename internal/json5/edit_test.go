package json5_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/creel/creel/internal/json5"
)

func TestEditsLookHandWritten(t *testing.T) {
	const remove = ""
	for _, c := range []struct{ before, key, value, after string }{
		{"", "a.b", "1", "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},
		{"// mine", "a", "1", "// mine\n{\n  \"a\": 1\n}\n"},
		{"{}\n", "a[0]", "1", "{\n  \"a\": [1]\n}\n"},
		{"{a: /*x*/ 'old' /*y*/, b: \"z\"}", "a", `"it's"`, `{a: /*x*/ 'it\'s' /*y*/, b: "z"}`},
		{"{\n\ta: 'x', // about a\n}", "b.c", `"y"`, "{\n\ta: 'x', // about a\n\tb: {\n\t\tc: 'y',\n\t},\n}"},
		{"{\r\n    \"a\": 1 // one\r\n\r\n}", "b", "[0x10]", "{\r\n    \"a\": 1, // one\r\n    \"b\": [16]\r\n\r\n}"},
		{"{\n  a: { b: 1 },\n}", "a.c-d.e", "2", "{\n  a: { b: 1, \"c-d\": { e: 2 } },\n}"},
		{`{"a":[1]}`, "b.c", "[2,3]", `{"a":[1],"b":{"c":[2,3]}}`},
		{"{ a: [1] }", "a[1]", "2", "{ a: [1, 2] }"},
		{"{\n  a: {},\n}", "a.b", "1", "{\n  a: {\n    b: 1,\n  },\n}"},
		{"{\n  a: {\n    // later\n  },\n}", "a.b", "1", "{\n  a: {\n    // later\n    b: 1,\n  },\n}"},
		{"\ufeff{a: 1}", "a", "2", "\ufeff{a: 2}"},
		{utf16(unicode.LittleEndian, "{é: 1}"), "é", "2", utf16(unicode.LittleEndian, "{é: 2}")},
		{"{a: 1} // caf\xe9", "a", "2", "{a: 2} // caf\xe9"},

		{"{\r\n  a: 1,\r\n  b: 2,\r\n}", "a", remove, "{\r\n  b: 2,\r\n}"},
		{"{\n  \"a\": 1, // one\n  \"b\": 2\n}", "b", remove, "{\n  \"a\": 1 // one\n}"},
		{"{\n  // above\n  a: 1, // beside\n}", "a", remove, "{\n  // above\n  // beside\n}"},
		{"{ a: 1, b: 2 }", "a", remove, "{ b: 2 }"},
		{"{ a: 1, b: 2 }", "b", remove, "{ a: 1 }"},
		{"[1, 2, 3]", "[1]", remove, "[1, 3]"},
	} {
		path, _ := json5.ParsePath(c.key)
		got, err := withValue(parse(t, c.before), path, nil)
		if c.value != remove {
			got, err = withValue(parse(t, c.before), path, parse(t, c.value).Root)
		}
		if err != nil || string(got) != c.after {
			t.Errorf("%q with %s = %q:\n got %q, %v\nwant %q", c.before, c.key, c.value, got, err, c.after)
		}
	}
}

// withValue returns the file with value at path, or with nothing there if it is nil.
func withValue(doc *json5.Document, path json5.Path, value *json5.Node) (data []byte, err error) {
	root := doc.Root.Clone()
	if value == nil {
		err = root.Remove(path)
	} else {
		err = root.Set(path, value)
	}
	if err != nil {
		return nil, err
	}
	return doc.Rewrite(root)
}

func TestSetRefusesAPathThatCannotExist(t *testing.T) {
	doc := parse(t, "{a: 1, list: [0]}")
	for _, key := range []string{"a.b", "a[0]", "list.b", "list[2]", "fresh[1]"} {
		path, _ := json5.ParsePath(key)
		if got, err := withValue(doc, path, doc.Root); err == nil {
			t.Errorf("%s gave %s", key, got)
		}
	}
}

func TestEditsChangeOnlyWhatWasAsked(t *testing.T) {
	gap := rapid.SampledFrom([]string{"", "", " ", "\n", "\r\n\t", "\n\n  ", " /*note*/ ", " // note\n", "\n//note\r\n  "})
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		if depth == 0 || rapid.IntRange(0, 3).Draw(t, "scalar") == 0 {
			return rapid.SampledFrom([]string{"1", "'é'", `"//"`, "null"}).Draw(t, "value")
		}
		brackets := rapid.SampledFrom([]string{"{}", "[]"}).Draw(t, "brackets")
		parts := make([]string, rapid.IntRange(0, 3).Draw(t, "count"))
		for i := range parts {
			if brackets == "{}" {
				parts[i] = gap.Draw(t, "gap") + "k" + strconv.Itoa(i) + ":"
			}
			parts[i] += gap.Draw(t, "gap") + value(t, depth-1) + gap.Draw(t, "gap")
		}
		if len(parts) > 0 && rapid.Bool().Draw(t, "trailing comma") {
			parts = append(parts, "")
		}
		return brackets[:1] + strings.Join(parts, ",") + gap.Draw(t, "gap") + brackets[1:]
	}
	texts := rapid.Custom(func(t *rapid.T) string { return gap.Draw(t, "gap") + value(t, 3) })

	for seed := range 400 {
		text := texts.Example(seed)
		doc := parse(t, text)
		for _, path := range pathsIn(doc.Root, nil) {
			n := doc.Root.At(path)
			if got := doc.PathTo(n.Pos); !slices.Equal(got, path) {
				t.Fatalf("%q: PathTo gave %s for %s", text, got, path)
			}
			set, removed := checkSet(t, doc, path.With(newStep(n)...)), checkRemove(t, doc, path)
			keepsComments(t, text, set)
			if len(path) > 0 {
				keepsComments(t, text, removed)
			}
		}
		for round := range 10 {
			keepsComments(t, text, checkManyEdits(t, doc, rand.New(rand.NewPCG(uint64(seed), uint64(round)))))
		}
	}
}

func keepsComments(t *testing.T, before, after string) {
	t.Helper()
	if strings.Count(before, "note") != strings.Count(after, "note") {
		t.Fatalf("%q lost a comment in %q", before, after)
	}
}

// checkManyEdits removes, renames, replaces and adds all over a document at once.
func checkManyEdits(t *testing.T, doc *json5.Document, random *rand.Rand) string {
	t.Helper()
	var change func(n *json5.Node)
	change = func(n *json5.Node) {
		if n.Kind < json5.Array {
			if random.IntN(3) == 0 {
				*n = *parse(t, "{x: [1]}").Root
			}
			return
		}
		n.Delete(func(json5.Member) bool { return random.IntN(3) == 0 })
		for i, m := range n.Members {
			if change(m.Value); n.Kind == json5.Object && random.IntN(4) == 0 {
				n.Members[i].Key += " renamed"
			}
		}
		for i := range random.IntN(3) {
			if n.Kind == json5.Array {
				n.Append(json5.NewInteger(7))
			} else {
				n.Put("new"+strconv.Itoa(i), json5.NewString("7"))
			}
		}
	}
	root := doc.Root.Clone()
	change(root)
	got, err := doc.Rewrite(root)
	return checkEdit(t, got, err, root)
}

func pathsIn(n *json5.Node, at json5.Path) []json5.Path {
	paths := []json5.Path{at}
	for i, m := range n.Members {
		if len(at) < 20 {
			paths = append(paths, pathsIn(m.Value, at.With(n.Step(i)))...)
		}
	}
	return paths
}

// newStep leads to a new member of a container, and nowhere from a scalar.
func newStep(n *json5.Node) json5.Path {
	switch n.Kind {
	case json5.Array:
		return json5.Path{json5.Index(len(n.Members))}
	case json5.Object:
		return json5.Path{json5.Key("new key")}
	}
	return nil
}

// edited is the model: n with value at path, or with nothing there if it is nil.
func edited(n *json5.Node, path json5.Path, value *json5.Node) *json5.Node {
	if len(path) == 0 {
		return value
	}
	out := &json5.Node{Kind: n.Kind, Members: slices.Clone(n.Members)}
	if i := n.Find(path[0]); i < 0 {
		out.Members = append(out.Members, json5.Member{Key: path[0].Key, Value: value})
	} else if out.Members[i].Value = edited(n.Members[i].Value, path[1:], value); out.Members[i].Value == nil {
		out.Members = slices.Delete(out.Members, i, i+1)
	}
	return out
}

func checkSet(t *testing.T, doc *json5.Document, path json5.Path) string {
	t.Helper()
	value := parse(t, `{x: ["'\"", {y: 1}]}`).Root
	got, err := withValue(doc, path, value)
	return checkEdit(t, got, err, edited(doc.Root, path, value))
}

func checkRemove(t *testing.T, doc *json5.Document, path json5.Path) string {
	t.Helper()
	if len(path) == 0 {
		return ""
	}
	got, err := withValue(doc, path, nil)
	return checkEdit(t, got, err, edited(doc.Root, path, nil))
}

func checkEdit(t *testing.T, got []byte, err error, want *json5.Node) string {
	t.Helper()
	if err != nil || string(parse(t, string(got)).Root.JSON()) != string(want.JSON()) {
		t.Fatalf("got %q, %v; want %s", got, err, want.JSON())
	}
	return string(got)
}

func TestPlainJSONStaysPlain(t *testing.T) {
	doc := parse(t, "{\n  \"a\": [1, {\"b\": {}}],\n  \"c\": [\n    true\n  ]\n}")
	for _, path := range pathsIn(doc.Root, nil)[1:] {
		for _, got := range []string{checkSet(t, doc, path.With(newStep(doc.Root.At(path))...)), checkRemove(t, doc, path)} {
			if !json.Valid([]byte(got)) {
				t.Errorf("an edit at %s gave %s", path, got)
			}
		}
	}
	for seed := range uint64(300) {
		if got := checkManyEdits(t, doc, rand.New(rand.NewPCG(seed, 0))); !json.Valid([]byte(got)) {
			t.Errorf("many edits gave %s", got)
		}
	}
}
