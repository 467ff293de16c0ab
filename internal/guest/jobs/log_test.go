package jobs

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/creel/creel/internal/testhost"
	"github.com/creel/creel/internal/wire"
)

func TestExcerptsAndPagesAccountForEveryByte(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var output []byte
		for range random.IntN(30) {
			piece := []string{"x", "é", "🦞", "\n", "a line\n"}[random.IntN(5)]
			output = append(output, strings.Repeat(piece, 1<<random.IntN(16))...)
		}
		log := &outputLog{dir: t.TempDir()}
		seen := 0
		take := func(final bool) {
			text, cutAt, omitted := log.excerpt(final)
			end := seen + len(text) + int(omitted)
			want := append(bytes.Clone(output[seen:seen+cutAt]), output[seen+cutAt+int(omitted):end]...)
			if !bytes.Equal(text, want) || !utf8.Valid(text) || len(text) > wire.MaxExcerptBytes {
				t.Fatalf("seed %d: the excerpt from %d is wrong", seed, seen)
			}
			seen = end
		}
		for rest := output; len(rest) > 0; {
			n, _ := log.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(17)))])
			if rest = rest[n:]; random.IntN(20) == 0 {
				take(false)
				log.page(-1, 3)
			}
		}
		take(true)
		testhost.Equal(t, seen, len(output))

		var paged []byte
		for offset, total := 0, 1; offset < total; {
			page, text := log.page(offset, 5000*random.IntN(3))
			if !utf8.Valid(text) || len(text) > wire.MaxPageBytes {
				t.Fatalf("seed %d: the page at %d is wrong", seed, offset)
			}
			paged, offset, total = append(paged, text...), offset+page.Lines, page.TotalLines
		}
		testhost.Equal(t, bytes.Equal(paged, output), true)
		log.close()
	}
}

func TestLogThatCannotBeStoredKeepsItsEnd(t *testing.T) {
	log := &outputLog{dir: "/nonexistent"}
	for range 100_000 {
		_, _ = log.Write([]byte("a line\n"))
	}
	_, _ = log.Write([]byte("last\n"))
	page, text := log.page(-1, 2)
	testhost.Equal(t, string(text), "a line\nlast\n")
	testhost.Equal(t, page.Dropped, 700_005)
}
