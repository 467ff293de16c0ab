package json5_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/creel/creel/internal/json5"
)

func parse(t testing.TB, text string) *json5.Document {
	t.Helper()
	doc, err := json5.Parse("f", []byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return doc
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var valid = map[string]string{
	"":                                      `{}`,
	"// nothing\n/* yet */":                 `{}`,
	`{a: 1, 'b': "x", $_é9: null,}`:         `{"a":1,"b":"x","$_é9":null}`,
	`{\u0061b: true, null: false}`:          `{"ab":true,"null":false}`,
	`[0x1F, -0Xa, .5, 5., +1, 1e3, 0]`:      `[31,-10,0.5,5,1,1e3,0]`,
	`[Infinity, -Infinity, NaN]`:            `[null,null,null]`,
	`1234567890123456789`:                   `1234567890123456789`,
	`'\x41\.\0\v\'\"\\\/'`:                  `"A.\u0000\u000b'\"\\/"`,
	`"\ud83d\ude00 \ud83d\u0041"`:           `"😀 �A"`,
	"'a\\\r\nb\\\u2028c\u2028'":             `"abc\u2028"`,
	"\u00a0{/*a*/a/*b*/:/*c*/1//d\r}\ufeff": `{"a":1}`,
	"{a: '“kept”'} // caf\xe9":              `{"a":"“kept”"}`,
}

func TestParse(t *testing.T) {
	for text, want := range valid {
		if got := string(parse(t, text).Root.JSON()); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestEveryWayOfSavingGivesTheSameTree(t *testing.T) {
	const clean = "{\n  // é\n  'é': 1, b: ['😀'],\n}\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, text := range []string{
		clean, crlf, strings.ReplaceAll(clean, "\n", "\r"), "\ufeff" + crlf,
		utf16(unicode.LittleEndian, crlf), utf16(unicode.BigEndian, clean),
	} {
		root := parse(t, text).Root
		if got := fmt.Sprintf("%s %s", root.JSON(), root.Get("b").Pos); got != `{"é":1,"b":["😀"]} f:3:14` {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

var invalid = map[string]string{
	"{a: 1,\n a: 2}":         `f:2:2: duplicate key "a", first written on line 1`,
	`{a: “x”}`:               "f:1:5: “ is a smart",
	`{‘a’: 1}`:               "f:1:2: ‘ is a smart",
	"{a: \"x”,\n}":           "f:1:5: this string is closed by a smart",
	"{\n a: [1,":             "the file ends before the [ on line 2 is closed",
	"{a: tr":                 "the file ends before the { on line 1 is closed",
	`{a: "x`:                 "f:1:5: the file ends inside this string",
	"{a: 'x\n}":              "not closed on its line",
	`{} /* x`:                "ends inside this comment",
	"{a: 1\n b: 2}":          "f:2:2: expected a comma or }",
	`{a-b: 1}`:               "expected a colon",
	`{a: 1,,}`:               "expected a key",
	`[,]`:                    "expected a value",
	`{a: 512m}`:              "f:1:5: this word is not a number",
	`[01]`:                   "not a number",
	`[1_0]`:                  "not a number",
	`[0x]`:                   "not a number",
	`[--1]`:                  "not a number",
	`"C:\users"`:             "f:1:4: this backslash",
	`"\01"`:                  "this backslash",
	"# hi\n{}":               "# does not start a comment",
	`{}}`:                    "expected the end of the file",
	"{\x00a\x00":             "not UTF-8",
	"'caf\xe9'":              "not UTF-8",
	"{\n<<<<<<< HEAD\n":      "merge conflict",
	strings.Repeat("[", 200): "nested more than 100 deep",
}

func TestErrorsNameTheCause(t *testing.T) {
	check := func(data []byte, want string) {
		_, err := json5.Parse("f", data)
		if syntax, ok := errors.AsType[*json5.SyntaxError](err); !ok || syntax.Fix == "" || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q and a fix", data, err, want)
		}
	}
	for text, want := range invalid {
		check([]byte(text), want)
	}
	check(make([]byte, json5.MaxSize+1), "larger than 32 MB")
}

func TestALongLineTakesLinearTime(t *testing.T) {
	const count = 100_000
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `k%d:"\n",`, i)
	}
	start := time.Now()
	root := parse(t, "{"+text.String()+"}").Root
	if took := time.Since(start); len(root.Members) != count || took > 10*time.Second {
		t.Errorf("%d members in %s", len(root.Members), took)
	}
}

func TestPaths(t *testing.T) {
	for text, want := range map[string]string{
		`a.b-c[10].d`: `a.b-c[10].d`, `a["b.c"]['d']`: `a["b.c"].d`, `[""].id:x.*`: `[""].id:x.*`,
		``: "", `a.`: "", `.a`: "", `a..b`: "", `a[`: "", `a[-1]`: "", `a[1.5]`: "", `a[b]`: "", `a[0]b`: "", `a b`: "",
	} {
		path, err := json5.ParsePath(text)
		if path.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", text, path, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, cases := range []map[string]string{valid, invalid} {
		for text := range cases {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := json5.Parse("f", data)
		if err != nil {
			return
		}
		printed := doc.Root.JSON()
		if !json.Valid(printed) || !bytes.Equal(parse(t, string(printed)).Root.JSON(), printed) {
			t.Fatalf("%q printed as %q", data, printed)
		}
		for _, path := range pathsIn(doc.Root, nil) {
			checkRemove(t, doc, path)
			checkSet(t, doc, path.With(newStep(doc.Root.At(path))...))
		}
	})
}
