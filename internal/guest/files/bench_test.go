package files

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/creel/creel/internal/wire"
)

// source returns about size bytes of distinct lines.
func source(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		text.WriteString(sourceLine(i) + "\n")
	}
	return text.String()
}

func sourceLine(i int) string { return fmt.Sprintf("\tvalue%d := compute(input, %[1]d) // a line", i) }

// toggle alternates between two changes, each of which undoes the other.
func toggle(b *testing.B, f *folder, change func(from, to string) error) {
	for from, to := "value", "other"; b.Loop(); from, to = to, from {
		f.must(change(from, to))
	}
}

func BenchmarkSmall(b *testing.B) {
	text := source(4 << 10)
	b.Run("read", func(b *testing.B) {
		f := newFolder(b, layout{"f": text})
		for b.Loop() {
			_, _, err := f.read("f", 0, 0)
			f.must(err)
		}
	})
	b.Run("create", func(b *testing.B) {
		f := newFolder(b, nil)
		for i := 0; b.Loop(); i++ {
			f.must(f.write(fmt.Sprint(i), text))
		}
	})
	b.Run("write", func(b *testing.B) {
		f := newFolder(b, layout{"f": text})
		toggle(b, f, func(_, to string) error { return f.write("f", to+text) })
	})
	b.Run("edit", func(b *testing.B) {
		f := newFolder(b, layout{"f": text})
		toggle(b, f, func(from, to string) error { return f.edit("f", from+"50 ", to+"50 ") })
	})
}

func BenchmarkLarge(b *testing.B) {
	text := source(60 << 20)
	for _, count := range []int{1, 1000} {
		b.Run(fmt.Sprint(count, " edits"), func(b *testing.B) {
			f := newFolder(b, layout{"f": text})
			toggle(b, f, func(from, to string) error {
				req := wire.Edit{Paths: f.Paths, Path: "f"}
				for i := range count {
					req.Edits = append(req.Edits, wire.Replacement{OldText: fmt.Sprint(from, i*1000, " "), NewText: fmt.Sprint(to, i*1000, " ")})
				}
				_, _, err := Edit(b.Context(), req)
				return err
			})
		})
	}
	b.Run("1000 hunks", func(b *testing.B) {
		f := newFolder(b, layout{"f": text})
		toggle(b, f, func(from, to string) error {
			ops := []string{"*** Update File: f\n"}
			for i := range 1000 {
				rest := strings.TrimPrefix(sourceLine(i*1000), "\tvalue")
				ops = append(ops, "@@\n-\t"+from+rest+"\n+\t"+to+rest+"\n")
			}
			return f.patch(ops...)
		})
	})
	b.Run("closest lines", func(b *testing.B) {
		f := newFolder(b, layout{"f": text})
		for b.Loop() {
			if err := f.edit("f", "value987654 := compute(inptu, 987654)", ""); !strings.Contains(fmt.Sprint(err), "Line 987655 differs") {
				b.Fatal(err)
			}
		}
	})
	b.Run("1000 files", func(b *testing.B) {
		f := newFolder(b, nil)
		for i := range 1000 {
			f.fill(layout{fmt.Sprint(i%30, "/", i): "value\n"})
		}
		toggle(b, f, func(from, to string) error {
			var ops []string
			for i := range 1000 {
				ops = append(ops, update(fmt.Sprint(i%30, "/", i), from, to))
			}
			return f.patch(ops...)
		})
	})
}

func BenchmarkGigabyte(b *testing.B) {
	f, chunk := newFolder(b, nil), source(1<<20)
	file, err := os.Create(f.path("f"))
	f.must(err)
	defer file.Close()
	for range 1024 {
		_, err := file.WriteString(chunk)
		f.must(err)
	}
	b.Run("last line", func(b *testing.B) {
		for b.Loop() {
			bookmarks = bookmarkRing{}
			_, _, err := f.read("f", 1024*strings.Count(chunk, "\n"), 0)
			f.must(err)
		}
	})
	b.Run("every page", func(b *testing.B) {
		for b.Loop() {
			for offset := 1; offset != 0; {
				reply, _, err := f.read("f", offset, 0)
				f.must(err)
				offset = reply.NextOffset
			}
		}
	})
}
