package main

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/creel/creel/internal/socket"
	"github.com/creel/creel/internal/testhost"
)

func (u *user) companionSocket() string { return filepath.Join(u.state, "exec-approvals.sock") }

func (u *user) setToken() {
	testhost.Write(u, u.approvalsPath(), `{version: 1, socket: {token: "the-token"}, agents: {main: {allowlist: [{pattern: "uname"}]}}}`)
}

func TestACompanionIsAsked(t *testing.T) {
	u := newUser(t)
	u.setToken()
	listener, err := socket.Listen(u.companionSocket())
	if err != nil {
		t.Fatal(err)
	}
	replies, heard := make(chan string, 1), make(chan args, 1)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var message args
			_ = json.NewDecoder(conn).Decode(&message)
			heard <- message
			fmt.Fprintln(conn, <-replies)
			conn.Close()
		}
	}()
	for reply, want := range map[string][2]string{
		`{"type": "decision", "decision": "allow-once"}`:                {"completed", "uid="},
		`{"type": "decision", "decision": "deny"}`:                      {"denied", "denied by the companion"},
		`{"type": "decision", "decision": "sure"}`:                      {"denied", "not an answer"},
		`{"type": "decision", "decision": "allow-once", "id": "other"}`: {"denied", "no decision on this request"},
		`hello`: {"denied", "gave no answer"},
	} {
		replies <- reply
		u.expect(u.elevated("id"), want[0], want[1])
		message := <-heard
		testhost.Equal(t, [3]any{message["type"], message["token"], message["request"].(args)["command"]}, [3]any{"request", "the-token", "id"})
	}
	listener.Close()
	u.expect(u.elevated("id"), "denied", "no approver")
}

func (u *user) tellCompanion(message args) (reply args) {
	conn, err := socket.Dial(u.Context(), u.companionSocket())
	if err != nil {
		u.Fatal(err)
	}
	defer conn.Close()
	_ = json.NewEncoder(conn).Encode(message)
	_ = conn.(*net.UnixConn).CloseWrite()
	_ = json.NewDecoder(conn).Decode(&reply)
	return reply
}

func signed(token string, at time.Time, request args) args {
	text, _ := json.Marshal(request)
	nonce, mac := rand.Text(), hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "%s:%d:%s", nonce, at.UnixMilli(), text)
	return args{"type": "exec", "id": "1", "nonce": nonce, "ts": at.UnixMilli(), "hmac": hex.EncodeToString(mac.Sum(nil)), "requestJson": string(text)}
}

func TestCreelAsTheCompanion(t *testing.T) {
	u := newUser(t)
	u.setToken()
	keys, shown := u.atTerminal(u.command("approvals", "companion"))
	shown.await(t, "Listening")
	info, _ := os.Stat(u.companionSocket())
	testhost.Equal(t, info.Mode().Perm(), 0o600)
	u.fails(1, "another companion", "approvals", "companion")

	id := u.expect(u.try("exec", args{"command": "id -u", "elevated": true, "yieldMs": 0}), "approval-pending")["sessionId"].(string)
	shown.await(t, "[d]eny")
	_, _ = keys.WriteString("o\r")
	u.expect(u.result(id), "completed")
	testhost.Equal(t, u.tellCompanion(args{"type": "request", "token": "a guess", "request": args{"command": "id"}})["decision"], "deny")

	listed := signed("the-token", time.Now(), args{"command": []string{"uname"}, "cwd": u.dir, "env": nil, "approvalDecision": nil})
	testhost.Equal(t, u.tellCompanion(listed)["payload"].(args)["stdout"], "Linux\n")
	touch := args{"command": []string{"touch", "ran"}, "cwd": u.dir, "approvalDecision": "allow-once"}
	for reason, message := range map[string]args{
		"replay": listed,
		"hmac":   signed("a guess", time.Now(), touch),
		"ttl":    signed("the-token", time.Now().Add(-time.Minute), touch),
	} {
		testhost.Equal(t, u.tellCompanion(message)["error"].(args)["reason"], any(reason))
	}
	testhost.Equal(t, u.get("ran"), "(missing)")
	testhost.Equal(t, u.tellCompanion(signed("the-token", time.Now(), touch))["ok"], true)
	testhost.Equal(t, u.get("ran"), "")
	u.configure(`{tools: {exec: {mode: "deny"}}}`)
	testhost.Equal(t, u.tellCompanion(signed("the-token", time.Now(), touch))["ok"], false)
}

func TestAnotherUsersCompanionIsNotAsked(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a listener as another user")
	}
	testhost.Need(t, "perl")
	u := newUser(t)
	dir, err := os.MkdirTemp("", "creel-companion-")
	if err != nil || os.Chmod(dir, 0o777) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "sock")
	testhost.Write(t, u.approvalsPath(), fmt.Sprintf(`{version: 1, socket: {path: %q, token: "the-token"}}`, path))
	listener := u.command()
	listener.Path, listener.Dir, listener.Args = "/usr/bin/perl", dir, []string{"perl", "-MIO::Socket::UNIX", "-e", `
$s = IO::Socket::UNIX->new(Local => "sock", Listen => 1); open F, ">ready"; while ($c = $s->accept) { print $c qq({"type":"decision","decision":"allow-once"}\n) }`}
	listener.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	u.keep(listener, listener.Start())
	testhost.Eventually(t, "it listens", func() bool { return testhost.Read(filepath.Join(dir, "ready")) == "" })
	u.expect(u.elevated("id"), "denied", "no approver")
	testhost.Contains(t, testhost.Read(filepath.Join(u.state, "gateway.log")), "belongs to user 65534")
}
