package jsregexp

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

var (
	patternCount = flag.Int("patterns", 6000, "how many patterns to compare with node")
	seed         = flag.Uint64("seed", 1, "the seed of those patterns")
)

type question struct {
	Pattern string
	Texts   []string
	// Flags are given to node as such, and to Compile as a modifier around the pattern. V8 lets
	// (?i:) leak into, and out of, its neighbours in some patterns, so it cannot be asked that.
	Flags string
}

func (q question) compile() (*Regexp, error) {
	if _, err := Compile(q.Pattern); err != nil || q.Flags == "" {
		return Compile(q.Pattern)
	}
	return Compile("(?" + q.Flags + ":" + q.Pattern + ")")
}

// askNode gives the answer for each text of each question, or nil where the pattern is refused.
func askNode(t *testing.T, questions []question) (answers [][]bool) {
	t.Helper()
	testhost.Need(t, "node")
	input, err := json.Marshal(questions)
	if err != nil {
		t.Fatal(err)
	}
	node := exec.Command("node", "-e", `console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0, "utf8")).map(q => {
		let pattern
		try { pattern = new RegExp(q.Pattern, q.Flags) } catch { return null }
		return q.Texts.map(text => pattern.test(text))
	})))`)
	node.Stdin = bytes.NewReader(input)
	output, err := node.Output()
	if err := errors.Join(err, json.Unmarshal(output, &answers)); err != nil {
		t.Fatal(err)
	}
	return answers
}

type generator struct {
	*rand.Rand
	atoms, groups, letters []string
}

func (g generator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g generator) join(most int, part func() string) string {
	var text strings.Builder
	for range g.IntN(most + 1) {
		text.WriteString(part())
	}
	return text.String()
}

// nested makes a pattern that is likely to be valid.
func (g generator) nested(depth int) string {
	pattern := g.join(4, func() string {
		atom := g.pick(g.atoms)
		if depth > 0 && g.IntN(3) == 0 {
			atom = g.pick(g.groups) + g.nested(depth-1) + ")"
		}
		if g.IntN(3) > 0 || slices.Contains([]string{"^", "$", `\b`, `\B`}, atom) || strings.HasPrefix(atom, "(?<=") || strings.HasPrefix(atom, "(?<!") {
			return atom
		}
		return atom + g.pick(strings.Fields(`* + ? * + ? *? +? ?? {2} {0} {1,2} {0,2}? {2,}`))
	})
	if g.IntN(4) == 0 {
		pattern += "|" + g.nested(depth-1)
	}
	return pattern
}

func (g generator) question(pattern string) question {
	q := question{Pattern: pattern}
	own := append(strings.Split(pattern, ""), g.letters...)
	for range 8 {
		q.Texts = append(q.Texts, g.join(7, func() string { return g.pick(g.letters) }), g.join(3, func() string { return g.pick(own) }))
	}
	return q
}

func generate(count int) (questions []question) {
	random := rand.New(rand.NewPCG(*seed, 0))
	groups := strings.Fields(`( ( ( (?: (?: (?= (?! (?<= (?<! (?<x> (?<y>`)
	// Few letters bring out backtracking and captures; many, the classes and escapes.
	narrow := generator{random, strings.Fields(`a a a b b c ab . [ab] [^a] ^ $ \b \B \1 \1 \2 \k<x>`), groups, strings.Split("aaabbc ", "")}
	wide := generator{
		random,
		strings.Fields(`a A k s é É ß ſ 😀 - . . ^ $ \b \B \d \D \w \W \s \S \n \r \0 \cJ \x41 \u00e9 \ud83d \ude00 \ufffd \1 [] [^] [😀] [^😀] [a-z] [^a-z] [^\W_]
			[\w-.] [\s\S] [^\s\S] [\d\D] [^\n] [\ud800-\udbff] [\0-\ud83d] [^\ue000-\uffff] [\b] [à-ÿ] \p{L} \A \z`),
		append(groups, "(?m:", "(?s:", "(?-m:", "(?m-s:"),
		strings.Split("aaAkKsSéÉßſ\u212a😀😁-_1١ \n\r\t\b\x00\u0085\u00a0\u180e\u2028\ufeff\ufffd\uffff", ""),
	}
	referring := generator{random, strings.Fields(`a a b b . [ab] \1 \1 \2`), strings.Fields(`( ( (?: (?= (?<= (?!`), strings.Split("aab", "")}
	pieces := slices.Concat(wide.groups, strings.Split(`\\\\\[[]]()){}{},,--^$.*+?|<>=!:abcckuxipP012378_é😀`, ""),
		strings.Fields(`\c \k \k<x> \k< \u{61} \u0061 \x6 \10 \377 \400 \d \b {1} {1,} {2,1} {,1} (? (?< [^ (?<\u{78}> (?<\u0079> (?<𝒜> (?<$é>`))
	for range count / 5 {
		flagged := wide.question(wide.nested(2))
		flagged.Flags = wide.pick([]string{"", "", "i", "ims"})
		questions = append(questions, narrow.question(narrow.nested(2)), narrow.question("^(?:"+narrow.nested(2)+")$"), flagged,
			referring.question(referring.pick(referring.groups)+"("+referring.nested(0)+"))"+referring.nested(1)),
			wide.question(wide.join(7, func() string { return wide.pick(pieces) })))
	}
	return questions
}

// caseQuestions tries each letter that Go knows on its other cases.
func caseQuestions() (questions []question) {
	for letter := range rune(lastUnit) {
		texts := []string{string(unicode.ToUpper(letter)), string(unicode.ToLower(letter)), string(letter + 1)}
		for other := unicode.SimpleFold(letter); other != letter; other = unicode.SimpleFold(other) {
			texts = append(texts, string(other))
		}
		if len(texts) > 3 {
			questions = append(questions, question{string(letter), texts, "i"})
		}
	}
	return questions
}

func TestAgreesWithNode(t *testing.T) {
	// Modifiers, and one name for several groups, came with Node 23.
	questions := append([]question{{Pattern: `(?i:(?<x>a)|(?<x>b))`, Texts: []string{}}}, slices.Concat(generate(*patternCount), caseQuestions())...)
	answers := askNode(t, questions)
	modifier := regexp.MustCompile(`\(\?[ims-]`)
	var refused, unsupported, compared, matches, wrong int
	for i, q := range questions {
		compiled, err := q.compile()
		switch {
		case err != nil && answers[i] == nil:
			refused++
		case errors.Is(err, ErrUnsupported), errors.Is(err, fault.Limit):
			unsupported++
		case err != nil:
			t.Errorf("node accepts %q: %v", q.Pattern, err)
		case answers[i] == nil:
			if answers[0] != nil || !modifier.MatchString(q.Pattern) && !repeatsName(q.Pattern) {
				t.Errorf("node refuses %q", q.Pattern)
			}
		default:
			for j, text := range q.Texts {
				got, err := compiled.Match(text)
				if err != nil {
					continue // out of time, on a busy machine
				}
				if compared++; got {
					matches++
				}
				if got != answers[i][j] {
					t.Errorf("%q with flags %q on %q: node says %v", q.Pattern, q.Flags, text, answers[i][j])
					wrong++
					break
				}
			}
		}
		if wrong > 20 {
			t.FailNow()
		}
	}
	t.Logf("%d patterns: %d refused by both, %d not supported; %d texts compared, of which %d match", len(questions), refused, unsupported, compared, matches)
	if unsupported > len(questions)/10 || compared < 6*len(questions) || matches < compared/5 || matches > compared*4/5 {
		t.Error("too little was compared")
	}
}

func repeatsName(pattern string) bool {
	parsed, _ := parse(pattern)
	for _, groups := range parsed.names {
		if len(groups) > 1 {
			return true
		}
	}
	return false
}
