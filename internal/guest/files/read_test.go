package files

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

func TestReadPages(t *testing.T) {
	const page = wire.MaxPageBytes
	full := strings.Repeat("x", page-1) + "\n"
	for _, c := range []struct {
		name, file    string
		offset, limit int
		body          string
		lines, next   int
		cut           bool
		encoding      string
	}{
		{name: "empty", offset: 1},
		{name: "own text", file: "a\r\n\tb\n\x1b[0mc", body: "a\r\n\tb\n\x1b[0mc", lines: 3},
		{name: "middle", file: "1\n2\n3\n", offset: 2, limit: 1, body: "2\n", lines: 1, next: 3},
		{name: "last", file: "1\n2\n3\n", offset: 2, limit: 2, body: "2\n3\n", lines: 2},
		{name: "exactly a page", file: full, body: full, lines: 1},
		{name: "more than a page", file: full + "y", body: full, lines: 1, next: 2},
		{name: "usual page", file: strings.Repeat("1234567\n", 9000), body: strings.Repeat("1234567\n", 8192), lines: 8192, next: 8193},
		{name: "larger page", file: strings.Repeat("1234567\n", 9000), limit: 9000, body: strings.Repeat("1234567\n", 9000), lines: 9000},
		{name: "long line next", file: "a\n" + full, body: "a\n", lines: 1, next: 2},
		{name: "long line", file: "a" + strings.Repeat("é", page) + "\nb", body: "a" + strings.Repeat("é", page/2-1), lines: 1, next: 2, cut: true},
		{name: "long last line", file: "x" + full, body: full[:page-1] + "x", lines: 1, cut: true},
		{name: "BOM", file: "\ufeffa\n", body: "a\n", lines: 1, encoding: "BOM"},
		{name: "UTF-16", file: "\xff\xfea\x00\n\x00\x0a\x01\n\x00", offset: 2, body: "\u010a\n", lines: 1, encoding: "utf-16le"},
		{name: "Latin-1", file: "caf\xe9\n", body: "caf\ufffd\n", lines: 1, encoding: "not valid"},
		{name: "grown past a page", file: strings.Repeat("\xe9", page/2), body: strings.Repeat("\ufffd", page/3), lines: 1, cut: true, encoding: "not valid"},
		{name: "like a signature", file: "GIF89a is a format", body: "GIF89a is a format", lines: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, body, err := newFolder(t, layout{"f": c.file}).read("f", c.offset, c.limit)
			if err != nil || body != c.body || got.Kind != wire.KindText || got.Size != int64(len(c.file)) || got.Lines != c.lines || got.NextOffset != c.next ||
				got.LineCut != c.cut || !strings.Contains(got.Encoding, c.encoding) || c.encoding == "" && got.Encoding != "" {
				t.Errorf("got %+v, %v, and %d bytes: %.50q", got, err, len(body), body)
			}
		})
	}
}

func TestReadBadOffset(t *testing.T) {
	f := newFolder(t, layout{"ended": "1\n2\n", "unended": "1\n2", "empty": ""})
	for path, want := range map[string]string{"ended": "has 2 lines", "unended": "has 2 lines", "empty": "has 0 lines"} {
		_, _, err := f.read(path, 3, 0)
		f.fails(err, fault.Input, want)
	}
	_, _, err := f.read("ended", -1, 0)
	f.fails(err, fault.Input, "negative")
}

func TestReadBinary(t *testing.T) {
	for content, want := range map[string]string{
		"\x89PNG\r\n\x1a\n\x00\x00":          "image image/png",
		"\xff\xd8\xff\xe0\x00\x10JFIF":       "image image/jpeg",
		"GIF89a\x01\x00\x01\x00":             "image image/gif",
		"RIFF\x1a\x00\x00\x00WEBPVP8L":       "image image/webp",
		"%PDF-1.4\n":                         "binary application/pdf",
		"\x7fELF\x02\x01\x01\x00":            "binary application/x-elf",
		"text, and then \x00":                "binary ",
		"\x01\x9c\x02\xf3\x11\x80\x04\x05zz": "binary ",
	} {
		got, body, err := newFolder(t, layout{"f.txt": content}).read("f.txt", 0, 0)
		if got.Kind == wire.KindBinary {
			content = ""
		}
		if err != nil || got.Kind+" "+got.MIMEType != want || body != content {
			t.Errorf("got %+v, %q, %v; want %s", got, body, err, want)
		}
	}
	f := newFolder(t, layout{"f": "\x89PNG\r\n\x1a\n"})
	f.must(os.Truncate(f.path("f"), wire.MaxImageBytes+1))
	_, _, err := f.read("f", 0, 0)
	f.fails(err, fault.Limit, "16 MiB")
}

func TestPagingALargeFile(t *testing.T) {
	var text strings.Builder
	for i := range 300_000 {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	f := newFolder(t, layout{"f": "\ufeff" + text.String()})
	time.Sleep(40 * time.Millisecond)
	var pages []string
	for offset := 1; offset != 0; {
		reply, body, err := f.read("f", offset, 0)
		f.must(err)
		pages, offset = append(pages, body), reply.NextOffset
	}
	if strings.Join(pages, "") != text.String() {
		t.Error("the pages do not add up to the file")
	}
	before := f.stat("f")
	if _, ok := bookmarks.before(before, 250_000); !ok {
		t.Error("no position was remembered")
	}
	line := func(n int, want string) {
		t.Helper()
		if _, body, err := f.read("f", n, 1); err != nil || body != want {
			t.Errorf("line %d is %q, %v", n, body, err)
		}
	}
	line(250_000, "line 250000\n")

	// The same size, inode and mtime, with one line fewer.
	f.fill(layout{"f": "\ufeff" + strings.Replace(text.String(), "\n", " ", 1)})
	f.must(os.Chtimes(f.path("f"), time.Time{}, before.ModTime()))
	line(250_000, "line 250001\n")
}

func TestList(t *testing.T) {
	f := newFolder(t, layout{"b": "123", ".a": "", "D/": "", "l": "-> b", "new\nline": ""})
	got, err := List(t.Context(), wire.List{Paths: f.Paths, After: ".a"})
	want := []wire.Entry{{Name: "D", Type: "directory"}, {Name: "b", Type: "file", Size: 3}, {Name: "l", Type: "symlink", Target: "b"}, {Name: "new\nline", Type: "file"}}
	if err != nil || !slices.Equal(got.Entries, want) || got.More || got.Path != f.Workdir {
		t.Errorf("got %+v, %v", got, err)
	}
	for path, want := range map[string]string{"b": "not a directory", "d": "did you mean"} {
		_, err = List(t.Context(), wire.List{Paths: f.Paths, Path: path})
		f.fails(err, fault.Input, want)
	}
}

func TestListPages(t *testing.T) {
	f := newFolder(t, nil)
	var want, got []string
	for i := range 2500 {
		want = append(want, fmt.Sprint(i*7919%10007))
		f.fill(layout{want[i]: ""})
	}
	if os.WriteFile(f.path("5\xe9"), nil, 0o666) == nil { // not every file system takes it
		want = append(want, `5\xe9`)
	}
	slices.Sort(want)
	for req, more := (wire.List{Paths: f.Paths, Limit: 250}), true; more; {
		page, err := List(t.Context(), req)
		f.must(err)
		for _, e := range page.Entries {
			got, req.After = append(got, e.Name), e.Name
		}
		more = page.More
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages hold %d names of %d, or are out of order", len(got), len(want))
	}
}
