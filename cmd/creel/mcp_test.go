package main

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/creel/creel/internal/testhost"
)

type args = map[string]any

type agent struct {
	*user
	session *mcp.ClientSession
}

func (u *user) connect() *agent {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(context.Background(), &mcp.CommandTransport{Command: u.command("mcp")}, nil)
	if err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { testhost.Equal(u, session.Close(), nil) })
	return &agent{u, session}
}

func (a *agent) tools() string {
	listing, err := a.session.ListTools(a.Context(), nil)
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, tool := range listing.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func (a *agent) call(name string, arguments args) (text string, details args) {
	a.Helper()
	result, err := a.session.CallTool(a.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		a.Fatal(err)
	}
	details = result.StructuredContent.(args)
	testhost.Equal(a, result.IsError, details["error"] != nil)
	return result.Content[0].(*mcp.TextContent).Text, details
}

func (a *agent) expect(name string, arguments args, parts ...string) args {
	a.Helper()
	text, details := a.call(name, arguments)
	testhost.Contains(a, text, parts...)
	return details
}

func TestAnMCPClientDoesACodingJob(t *testing.T) {
	testhost.Need(t, "python3")
	u := newUser(t)
	u.put("shop.py", "def total(prices):\n    return max(prices)\n")
	a := u.connect()
	testhost.Equal(t, a.tools(), "apply_patch edit exec ls process read write")

	a.expect("ls", args{}, "shop.py")
	a.expect("read", args{"path": "shop.py"}, "return max(prices)")
	a.expect("apply_patch", args{"input": "*** Begin Patch\n*** Add File: test_shop.py\n+import shop, unittest\n+class T(unittest.TestCase):\n" +
		"+    def test(self): self.assertEqual(shop.total([1, 2]), 3)\n*** End Patch"}, "added test_shop.py")
	test := args{"command": "python3 -B -m unittest"}
	testhost.Equal(t, a.expect("exec", test, "2 != 3", "Exit code 1")["status"], "completed")
	a.expect("edit", args{"path": "shop.py", "edits": []args{{"oldText": "max(", "newText": "sum("}}})
	testhost.Equal(t, a.expect("exec", test, "OK")["exitCode"], 0.0)
	testhost.Equal(t, u.get("shop.py"), "def total(prices):\n    return sum(prices)\n")

	id := a.expect("exec", args{"command": "python3 -u -m http.server -b 127.0.0.1 8000", "background": true})["sessionId"]
	a.expect("process", args{"action": "poll", "sessionId": id, "timeout": 60000}, "Serving HTTP", "Still running")
	fetch := args{"command": `python3 -c 'import urllib.request as r; print(r.urlopen("http://localhost:8000/README").read())'`}
	a.expect("exec", fetch, "hello")

	// The server, and the client's connection, outlive the gateway.
	u.ok("gateway", "restart")
	a.expect("process", args{"action": "poll", "sessionId": id}, "GET /README")
	a.expect("process", args{"action": "kill", "sessionId": id}, "Killed")
	a.expect("exec", fetch, "refused")
}

func TestMCPFollowsTheConfig(t *testing.T) {
	u := newUser(t)
	a := u.connect()
	u.ok("config", "set", "tools.deny", `["group:runtime", "write"]`)
	testhost.Equal(t, a.tools(), "apply_patch edit ls read")
	failure := a.expect("write", args{"path": "x", "content": ""}, "tools.deny", "creel.json")["error"]
	testhost.Equal(t, failure.(args)["kind"], "policy")

	testhost.Write(t, u.state+"/creel.json", "{tools: {dney: []}}")
	testhost.Contains(t, a.tools(), "creel.json:1:10", "deny")
	a.expect("ls", args{}, "creel.json:1:10")
}

func TestMCPReturnsImages(t *testing.T) {
	u := newUser(t)
	const gif = "GIF89a\x01\x00\x01\x00\x00\x00\x00;"
	u.put("dot.gif", gif)
	result, err := u.connect().session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read", Arguments: args{"path": "dot.gif"}})
	if err != nil {
		t.Fatal(err)
	}
	image := result.Content[1].(*mcp.ImageContent)
	testhost.Equal(t, image.MIMEType+" "+string(image.Data), "image/gif "+gif)
}

func TestMCPCancellationEndsTheCommand(t *testing.T) {
	u := newUser(t)
	a, sleep := u.connect(), testhost.Sleeper()
	ctx, cancel := context.WithCancel(t.Context())
	go a.session.CallTool(ctx, &mcp.CallToolParams{Name: "exec", Arguments: args{"command": "setsid " + sleep + " & wait", "yieldMs": 600000}}) //nolint:errcheck // it is cancelled
	u.awaitProcesses(sleep, 1)
	cancel()
	u.awaitProcesses(sleep, 0)
	a.expect("exec", args{"command": "echo next"}, "next")
}
