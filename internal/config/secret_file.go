package config

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/json5"
)

func (c *Config) fileSecret(ctx context.Context, provider view, id string) (string, error) {
	if err := c.usable(provider.get("path").winner()); err != nil {
		return "", err
	}
	path, single := provider.get("path").text().Value, provider.get("mode").text().Value == "singleValue"
	if single != (id == "value") {
		return "", fault.Input.Errorf("the id does not suit the provider's mode").
			WithFix(`use the id "value" with mode "singleValue", and a JSON pointer such as "/token" with mode "json"`)
	}
	timeout := provider.get("timeoutMs").duration(time.Millisecond)
	read := func(cache *secretCache) (string, error) {
		if cache.file != nil && !cache.file.changed() {
			return cache.value, nil
		}
		file, err := readPrivate(path, provider.get("maxBytes").count().Value)
		if err != nil {
			return "", err
		}
		value, err := pickSecret(file, id)
		if err == nil {
			cache.file, cache.value = file, value
		}
		return value, err
	}

	// A read from a hung mount cannot be cancelled, only left behind.
	type answer struct {
		value string
		err   error
	}
	waiting, cancel := context.WithTimeout(ctx, timeout.Value)
	defer cancel()
	done := make(chan answer, 1)
	go func() {
		value, err := c.withCache(waiting, provider.winner().name()+"\x00"+id, read)
		if waiting.Err() == nil {
			done <- answer{value, err}
		}
	}()
	select {
	case a := <-done:
		return a.value, a.err
	case <-waiting.Done():
		if err := ctx.Err(); err != nil {
			return "", err
		}
		return "", fault.Limit.Errorf("reading %s took more than %s", path, timeout.Value).WithFix("check its file system, or raise %s", timeout.ChangeWith)
	}
}

// readPrivate reads a file that only this user can have read or changed.
func readPrivate(path string, limit int64) (*snapshot, error) {
	file, err := takeSnapshot(path, limit, unix.O_NOFOLLOW)
	switch {
	case errors.Is(err, unix.ELOOP):
		return nil, isLink(path)
	case err != nil:
		return nil, fault.Input.Errorf("cannot read %s: %w", path, err).WithFix("check the provider's path and maxBytes")
	case int(file.stat.Uid) != os.Geteuid():
		return nil, isNotOwned(path)
	case file.stat.Mode&0o066 != 0:
		return nil, fault.Input.Errorf("other users can read or write %s", path).WithFix("chmod 600 %s", path)
	case file.stat.Nlink != 1:
		return nil, fault.Input.Errorf("%s has other hard links", path).WithFix("replace it with a copy of itself")
	}
	return file, nil
}

func isLink(path string) error {
	return fault.Input.Errorf("%s is a symbolic link", path).WithFix("give the provider the real path, %s", hostpath.Real(path))
}

func isNotOwned(path string) error {
	return fault.Input.Errorf("%s belongs to another user", path).WithFix("give the provider a file that you own")
}

// pickSecret returns the whole of a file for the id "value", or else the string
// at that JSON pointer.
func pickSecret(file *snapshot, id string) (string, error) {
	if id == "value" {
		text := strings.TrimPrefix(string(file.data), "\ufeff")
		return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), nil
	}
	doc, err := json5.Parse(file.path, file.data)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		// The cause is left out, as it may quote the file.
		return "", fault.Input.Errorf("%s is not valid JSON", syntax.Pos).WithFix(`mend it, or if the file is one secret, set the provider's mode to "singleValue"`)
	}
	n := doc.Root
	for _, token := range strings.Split(id, "/")[1:] {
		step := json5.Key(strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && n != nil && n.Kind == json5.Array {
			step = json5.Index(i)
		}
		n = n.At(json5.Path{step})
	}
	if n == nil || n.Kind != json5.String {
		return "", fault.Input.Errorf("%s has no string there", file.path).WithFix("correct the id, or add the secret to the file")
	}
	return n.Text, nil
}
