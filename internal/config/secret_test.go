package config_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

const hidden = "hunter2"

// secretOf returns a function that reveals ref, given the provider p.
func secretOf(t *testing.T, provider, ref string) func(config.Env) (string, error) {
	t.Helper()
	c := parse(t, `{secrets: {providers: {p: {`+provider+`}}}, agents: {defaults: {sandbox: {docker: {env: {S: {`+ref+`}}}}}}}`, nil)
	secret := agent(t, c, "").Sandbox.Docker.Env["S"].Value
	return func(env config.Env) (string, error) {
		value, err := c.Reveal(t.Context(), secret, env)
		if err != nil && strings.Contains(err.Error(), hidden) {
			t.Errorf("the secret is in: %v", err)
		}
		return value, err
	}
}

func TestASecretIsNeverPrinted(t *testing.T) {
	c := parse(t, inDocker(`env: {A: "`+hidden+`", B: "${B}"}`), config.Env{"B": hidden})
	a := agent(t, c, "")
	secret := a.Sandbox.Docker.Env["B"].Value
	marshalled, err := json.Marshal(a)
	must(t, err)
	if printed := fmt.Sprintf("%s %v %+[2]v %#[2]v %+v", marshalled, a, struct{ s config.Secret }{secret}); strings.Contains(printed, hidden) {
		t.Error(printed)
	}
	value, err := c.Reveal(t.Context(), secret, nil)
	want(t, hidden+" <nil>", value, err)
}

func TestEnvSecrets(t *testing.T) {
	env := config.Env{"A": hidden, "B": hidden}
	const provider = `source: "env", allowlist: ["A"]`
	for _, ref := range []string{`id: "B"`, `provider: "default", id: "B"`, `provider: "p", id: "A"`} {
		value, err := secretOf(t, provider, `source: "env", `+ref)(env)
		want(t, hidden+" <nil>", value, err)
	}
	_, err := secretOf(t, provider, `source: "env", provider: "p", id: "B"`)(env)
	wantFault(t, err, fault.Policy, "secrets.providers.p.allowlist")
	for ref, cause := range map[string]string{
		`source: "env", id: "C"`:                  "not set",
		`source: "env", provider: "q", id: "A"`:   `no provider "q"`,
		`source: "file", provider: "p", id: "/a"`: `with source "file"`,
		`source: "store", id: "A"`:                `"store"`,
	} {
		_, err := secretOf(t, provider, ref)(env)
		wantFault(t, err, fault.Input, "creel.json:1:", "docker.env.S", cause)
	}
}

func TestFileSecrets(t *testing.T) {
	dir := write(t, t.TempDir(), files{
		"keys": `{"a/b": ["` + hidden + `"], "n": 1}`, "one": hidden + "\r\n", "open": hidden, "linked": hidden, "empty": "\n",
	})
	must(t, os.Chmod(filepath.Join(dir, "open"), 0o640))
	must(t, os.Link(filepath.Join(dir, "linked"), filepath.Join(dir, "twin")))
	must(t, os.Symlink("one", filepath.Join(dir, "link")))
	from := func(name, more, id string) func(config.Env) (string, error) {
		return secretOf(t, fmt.Sprintf(`source: "file", path: %q, %s`, filepath.Join(dir, name), more), `source: "file", provider: "p", id: "`+id+`"`)
	}
	const single = `mode: "singleValue"`

	value, err := from("one", single, "value")(nil)
	want(t, "true <nil>", value == hidden, err)
	for _, c := range [][4]string{
		{"keys", "", "/n", "no string"}, {"keys", "", "/x/0", "no string"}, {"keys", "", "value", "mode"},
		{"one", "", "/a", "not valid JSON"}, {"one", single + ", maxBytes: 3", "value", "larger than"},
		{"open", single, "value", "chmod 600"}, {"linked", single, "value", "hard links"},
		{"link", single, "value", "symbolic link"}, {"gone", single, "value", "no such file"}, {"empty", single, "value", "is empty"},
	} {
		_, err := from(c[0], c[1], c[2])(nil)
		wantFault(t, err, fault.Input, c[3])
	}

	reveal := from("keys", "", "/a~1b/0")
	value, err = reveal(nil)
	want(t, hidden+" <nil>", value, err)
	write(t, dir, files{"keys": `{"a/b": ["rotated"], "n": 1}`})
	value, err = reveal(nil)
	want(t, "rotated <nil>", value, err)
}

// program writes a provider's script, and returns its keys and directory.
func program(t *testing.T, script string, mode os.FileMode) (keys, dir string) {
	t.Helper()
	dir = write(t, t.TempDir(), files{"get": "#!/bin/sh\n" + script})
	must(t, os.Chmod(filepath.Join(dir, "get"), mode))
	return fmt.Sprintf(`source: "exec", command: %q, `, filepath.Join(dir, "get")), dir
}

const execRef = `source: "exec", provider: "p", id: "a/b"`

func TestAProgramIsAskedOnceForEachEnvironment(t *testing.T) {
	t.Setenv("OWN", "leaked")
	keys, dir := program(t, `echo "$(cat)" >> requests
		echo '{"protocolVersion": 1, "values": {"a/b": "'$1$SET$PASSED$OWN$KEPT'"}}'`, 0o700)
	reveal := secretOf(t, keys+`args: ["x"], env: {SET: "y"}, passEnv: ["PASSED"]`, execRef)
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() {
			value, err := reveal(config.Env{"PASSED": fmt.Sprint(i % 2), "KEPT": fmt.Sprint(i)})
			want(t, fmt.Sprintf("xy%d <nil>", i%2), value, err)
		})
	}
	group.Wait()
	requests, err := os.ReadFile(filepath.Join(dir, "requests"))
	must(t, err)
	const request = `{"ids":["a/b"],"protocolVersion":1,"provider":"p"}`
	want(t, request+"\n"+request, string(requests))
}

func TestAProgramMayPrintTheBareSecret(t *testing.T) {
	keys, _ := program(t, "echo "+hidden, 0o700)
	value, err := secretOf(t, keys+"jsonOnly: false", execRef)(nil)
	want(t, hidden+" <nil>", value, err)
}

func TestProgramsThatFail(t *testing.T) {
	answer := func(body string) string { return `echo '{"protocolVersion": 1, ` + body + `}'` }
	for _, c := range []struct {
		script, more string
		mode         os.FileMode
		kind         fault.Kind
		cause        string
	}{
		{"echo " + hidden, "", 0o700, fault.Input, "protocol 1"},
		{"echo " + hidden + " >&2; exit 3", "", 0o700, fault.Input, "exit status 3"},
		{answer(`"errors": {"a/b": {"code": "NOT_FOUND"}}`), "", 0o700, fault.Input, "NOT_FOUND"},
		{answer(`"errors": {"a/b": {"code": "` + hidden + `"}}`), "", 0o700, fault.Input, "an error"},
		{answer(`"values": {"other": "` + hidden + `"}`), "", 0o700, fault.Input, "no string"},
		{"sleep 60", "timeoutMs: 30, noOutputTimeoutMs: 60000", 0o700, fault.Limit, "p.timeoutMs"},
		{"sleep 60", "noOutputTimeoutMs: 30", 0o700, fault.Limit, "p.noOutputTimeoutMs"},
		{"yes " + hidden, "maxOutputBytes: 99", 0o700, fault.Limit, "maxOutputBytes"},
		{"", "", 0o720, fault.Input, "chmod go-w"},
		{"", "", 0o600, fault.Input, "permission denied"},
		{"", `trustedDirs: ["/nowhere"]`, 0o700, fault.Policy, "trustedDirs"},
	} {
		keys, _ := program(t, c.script, c.mode)
		_, err := secretOf(t, keys+c.more, execRef)(nil)
		wantFault(t, err, c.kind, c.cause)
	}
}

func TestRevealStopsWithItsContext(t *testing.T) {
	keys, dir := program(t, "sleep 60", 0o700)
	c := parse(t, `{secrets: {providers: {p: {`+keys+`}, f: {source: "file", path: "~/keys"}}},
		agents: {defaults: {sandbox: {docker: {env: {S: {`+execRef+`}}}}}}}`, home)
	want(t, "["+dir+"/get /home/u/keys]", c.SecretFiles())

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := c.Reveal(ctx, agent(t, c, "").Sandbox.Docker.Env["S"].Value, nil); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
