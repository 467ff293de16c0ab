package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
)

// Secret is text from the config, or a SecretRef to text kept elsewhere. Printing
// or marshalling it never shows that text; only Config.Reveal does.
type Secret struct {
	// literal is a pointer because fmt, which skips String for an unexported
	// field, then prints an address.
	literal              *string
	source, provider, id string
	written              Source
}

func secretAt(p place) Secret {
	if p.node.Kind == json5.String {
		return Secret{literal: &p.node.Text}
	}
	s := Secret{source: p.node.Get(sourceKey).Text, id: p.node.Get("id").Text, written: p.source()}
	if provider := p.node.Get("provider"); provider != nil {
		s.provider = provider.Text
	}
	return s
}

// IsRef reports whether the secret is a SecretRef, rather than text in the config.
func (s Secret) IsRef() bool { return s.source != "" }

// String says where the secret comes from.
func (s Secret) String() string {
	if !s.IsRef() {
		return "(hidden)"
	}
	return fmt.Sprintf("(%s secret %s)", s.source, s.id)
}

// MarshalJSON gives String.
func (s Secret) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// Reveal returns a secret's text. No error holds any of it.
func (c *Config) Reveal(ctx context.Context, s Secret, env Env) (string, error) {
	if !s.IsRef() {
		if s.literal == nil {
			return "", nil
		}
		return *s.literal, nil
	}
	value, err := c.lookUp(ctx, s, newVariables(env, inlineVars(c.written)))
	switch {
	case err == nil && value == "":
		err = fault.Input.Errorf("it is empty").WithFix("give it a value")
	case err == nil && strings.ContainsRune(value, 0):
		err = fault.Input.Errorf("it holds a NUL character").WithFix("store it as UTF-8 text")
	}
	if why, ok := errors.AsType[*fault.Error](err); ok {
		at := json5.Pos{File: s.written.File, Line: s.written.Line, Column: s.written.Column}
		return "", why.Kind.Errorf("%s: %s: cannot get the %s secret %q: %s", at, s.written.Key, s.source, s.id, why.Message).WithFix("%s", why.Fix)
	}
	return value, err
}

func (c *Config) lookUp(ctx context.Context, s Secret, vars *variables) (string, error) {
	if s.source == "store" {
		return "", fault.Input.Errorf(`Creel cannot read OpenClaw's "store"`).WithFix("use a SecretRef with source env, file or exec")
	}
	provider, err := c.provider(s)
	if err != nil {
		return "", err
	}
	switch s.source {
	case "file":
		return c.fileSecret(ctx, provider, s.id)
	case "exec":
		return c.execSecret(ctx, provider, s.id, vars)
	}
	if allowed := provider.get("allowlist").texts(); allowed.Source.IsSet() && !slices.Contains(allowed.Value, s.id) {
		return "", fault.Policy.Errorf("it is not in %s", allowed.Source).WithFix("add it to %s", allowed.ChangeWith)
	}
	if value := vars.get(s.id); value != "" {
		return value, nil
	}
	return "", fault.Input.Errorf("the variable is not set").WithFix("set %s where creel is called", s.id)
}

// provider returns the entry of secrets.providers that serves s.
func (c *Config) provider(s Secret) (view, error) {
	fallback := c.view().get("secrets", "defaults", s.source).text().Value
	name := s.provider
	if name == "" {
		name = fallback
	}
	provider := c.view().get("secrets", "providers", name)
	switch {
	case provider.get(sourceKey).text().Value == s.source:
		return provider, nil
	case s.source == "env" && name == fallback: // needs no entry
		provider.places[0].node = nil
		return provider, nil
	}
	return view{}, fault.Input.Errorf("there is no provider %q with source %q", name, s.source).
		WithFix("add it as %s", provider.winner().key)
}

// SecretFiles returns the files that providers read, the programs that they run, and
// SSH's private keys, which no tool should reach.
func (c *Config) SecretFiles() []string {
	files := c.identityFiles()
	for _, provider := range c.view().get("secrets", "providers").children() {
		files = append(files, place{node: provider.node.Get("path")}, place{node: provider.node.Get("command")})
	}
	var paths []string
	for _, file := range files {
		if file.node != nil && c.usable(file) == nil && !slices.Contains(paths, file.node.Text) {
			paths = append(paths, file.node.Text)
		}
	}
	return paths
}

// secretCache holds one provider's answer. Its turn is held while the provider
// is asked, so that many calls at once ask only once.
type secretCache struct {
	turn  chan struct{}
	file  *snapshot
	value string
}

// withCache calls use with the entry for request, once no other call has it.
func (c *Config) withCache(ctx context.Context, request string, use func(*secretCache) (string, error)) (string, error) {
	entry, _ := c.secrets.LoadOrStore(request, &secretCache{turn: make(chan struct{}, 1)})
	cache := entry.(*secretCache)
	select {
	case cache.turn <- struct{}{}:
		defer func() { <-cache.turn }()
		return use(cache)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
