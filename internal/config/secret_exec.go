package config

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

const (
	providerProtocol = 1
	fixProgram       = "run the provider's command by hand to see why; its output is withheld, since it may hold secrets"
)

func (c *Config) execSecret(ctx context.Context, provider view, id string, vars *variables) (string, error) {
	env := []string{} // not nil, which would mean this process's own
	for _, name := range provider.get("passEnv").texts().Value {
		if value := vars.get(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, p := range provider.get("env").children() {
		env = append(env, p.name()+"="+p.node.Text)
	}
	// Callers with different credentials must not get each other's answers.
	request := strings.Join(append([]string{provider.winner().name(), id}, env...), "\x00")
	return c.withCache(ctx, request, func(cache *secretCache) (string, error) {
		if cache.value != "" {
			return cache.value, nil
		}
		if err := c.checkProgram(provider); err != nil {
			return "", err
		}
		output, err := runProvider(ctx, provider, id, env)
		if err != nil {
			return "", err
		}
		cache.value, err = readAnswer(output, id, provider.get("jsonOnly").flag().Value)
		return cache.value, err
	})
}

// checkProgram refuses a program that someone else could have changed.
func (c *Config) checkProgram(provider view) error {
	command, trusted := provider.get("command").text(), provider.get("trustedDirs").texts()
	if !command.Source.IsSet() {
		return fault.Input.Errorf("its provider is an OpenClaw plugin, which Creel cannot run").WithFix("set %s in place of pluginIntegration", command.ChangeWith)
	}
	if err := c.usable(provider.get("command").winner()); err != nil {
		return err
	}
	path := command.Value
	var stat unix.Stat_t
	switch err := unix.Lstat(path, &stat); {
	case err != nil:
		return fault.Input.Errorf("cannot find %s: %w", path, err).WithFix("correct %s", command.ChangeWith)
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return isLink(path)
	case int(stat.Uid) != os.Geteuid():
		return isNotOwned(path)
	case stat.Mode&0o022 != 0:
		return fault.Input.Errorf("other users can change %s", path).WithFix("chmod go-w %s", path)
	case len(trusted.Value) > 0 && !slices.ContainsFunc(trusted.Value, func(dir string) bool { return hostpath.Within(hostpath.Real(path), hostpath.Real(dir)) }):
		return fault.Policy.Errorf("%s is outside %s", path, trusted.Source).WithFix("add its directory to %s", trusted.ChangeWith)
	}
	return nil
}

func runProvider(ctx context.Context, provider view, id string, env []string) ([]byte, error) {
	path := provider.get("command").text().Value
	timeout, most := provider.get("timeoutMs").duration(time.Millisecond), provider.get("maxOutputBytes").count()
	silence := provider.get("noOutputTimeoutMs").duration(time.Millisecond)
	if !silence.Source.IsSet() {
		silence = timeout
	}
	request, err := json.Marshal(map[string]any{"protocolVersion": providerProtocol, "provider": provider.winner().name(), "ids": []string{id}})
	if err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	exceeded := func(what string, value any, key string) func() {
		return func() { stop(fault.Limit.Errorf("%s %s %v", path, what, value).WithFix("raise %s", key)) }
	}
	defer time.AfterFunc(timeout.Value, exceeded("ran for more than", timeout.Value, timeout.ChangeWith)).Stop()
	quiet := time.AfterFunc(silence.Value, exceeded("was silent for", silence.Value, silence.ChangeWith))
	defer quiet.Stop()

	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, path, provider.get("args").texts().Value...)
	cmd.Dir, cmd.Env, cmd.Stdin = filepath.Dir(path), env, bytes.NewReader(request)
	cmd.Stderr = onWrite(func([]byte) { quiet.Reset(silence.Value) })
	cmd.Stdout = onWrite(func(data []byte) {
		quiet.Reset(silence.Value)
		if int64(output.Len()+len(data)) > most.Value {
			exceeded("printed more bytes than", most.Value, most.ChangeWith)()
			return
		}
		output.Write(data)
	})
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	cmd.WaitDelay = time.Second // it may leave an agent running that holds the pipes

	err = cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fault.Input.Errorf("%s failed: %w", path, reason(err)).WithFix(fixProgram)
	}
	return output.Bytes(), nil
}

// onWrite is a writer that takes everything.
type onWrite func([]byte)

func (f onWrite) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func readAnswer(output []byte, id string, jsonOnly bool) (string, error) {
	output = bytes.TrimSpace(output)
	if !jsonOnly && (!bytes.HasPrefix(output, []byte("{")) || !json.Valid(output)) {
		var quoted string
		if json.Unmarshal(output, &quoted) == nil {
			return quoted, nil
		}
		return string(output), nil
	}
	var answer struct {
		ProtocolVersion int
		Values          map[string]any
		Errors          map[string]any
	}
	if json.Unmarshal(output, &answer) != nil || answer.ProtocolVersion != providerProtocol {
		return "", fault.Input.Errorf("the program's answer is not in protocol 1").
			WithFix(`have it print {"protocolVersion": 1, "values": {ID: SECRET}}, or set jsonOnly to false if it prints the bare secret`)
	}
	if failure, failed := answer.Errors[id]; failed {
		// Only codes known to be harmless are shown.
		details, _ := failure.(map[string]any)
		if code, _ := details["code"].(string); code == "NOT_FOUND" || code == "AMBIGUOUS_DUPLICATE_KEY" {
			return "", fault.Input.Errorf("the program answered %s", code).WithFix("correct the id")
		}
		return "", fault.Input.Errorf("the program answered with an error").WithFix(fixProgram)
	}
	value, ok := answer.Values[id].(string)
	if !ok {
		return "", fault.Input.Errorf("the program's answer has no string for that id").WithFix(fixProgram)
	}
	return value, nil
}
