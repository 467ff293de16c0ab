package openshell

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

// The tests of the driver and of the backend are worth only as much as the stand-in's likeness.

func TestStandInIsStrict(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, generation string) {
		run := func(line string, status int, parts ...string) {
			t.Helper()
			command := exec.Command(r.Command, strings.Fields(line)...)
			output, _ := command.CombinedOutput()
			testhost.Equal(t, command.ProcessState.ExitCode(), status)
			testhost.Contains(t, clean(string(output)), parts...)
		}
		run("sandbox get box --nonsense", 2, "unexpected argument '--nonsense'")
		run("sandbox create --from -x", 2, "a value is required")
		run("sandbox create -o json -- true", 2, "cannot be used with")
		run("sandbox create --name "+strings.Repeat("a", maxName+1), 1, "at most 19")
		run("sandbox delete box", 1, "sandbox not found")
		run("sandbox ssh-config box", 0, "WARN", "Host openshell-box")
		run("ssh-proxy --gateway-name https://gateway.invalid --name box", 1, "Unknown gateway")
		if generation == "new" {
			run("sandbox create --name box --detach -- sleep 1", 0)
			testhost.Eventually(t, "the end of the main process is an error", func() bool { return r.phase() == PhaseError })
		} else {
			run("sandbox create --name box --detach", 2, "unexpected argument '--detach'")
			run("sandbox create --name box -- echo once", 0, "once")
			run("sandbox stop box", 0)
		}
		run("sandbox list -o json", 0, `"name": "box"`)
		run("ssh-proxy --gateway-name local --name box", 1, "sandbox is not ready")
	})
}

func TestStandInSandbox(t *testing.T) {
	r := newRig(t, "new")
	r.ensure()
	testhost.Equal(t, r.inside(`echo $(id -un) $(id -u) $HOME $PWD $FROM_PROFILE $(ls -A)
		for dir in /sandbox /tmp /agent / /usr /etc /dev; do mkdir -p $dir/new 2>/dev/null && echo $dir; done
		cp /bin/echo /tmp && /tmp/echo runs
		grep -o '[a-z0-9]*:' /proc/net/dev; grep ^Seccomp: /proc/self/status
		unshare --user true 2>&1 | grep -o 'not permitted'`),
		"sandbox 1000 /sandbox /sandbox yes .bashrc .profile\n/sandbox\n/tmp\nruns\nlo:\nSeccomp:\t2\nnot permitted\n")

	for script, status := range map[string]int{"exit 7": 7, "kill -9 $$": 1, `test -z "$SENT"`: 0} {
		command := r.ssh(script, "-o", "SetEnv=SENT=1")
		_ = command.Run()
		testhost.Equal(t, command.ProcessState.ExitCode(), status)
	}
	output, err := r.ssh("tty", "-tt").CombinedOutput()
	succeeds(t, err)
	testhost.Contains(t, string(output), "/dev/pts/")
}

func TestStandInDropEndsNoCommand(t *testing.T) {
	r := newRig(t, "new")
	r.ensure()
	command := r.ssh("until test -e go; do sleep 0.01; done; touch went")
	output, err := command.StdoutPipe()
	succeeds(t, err)
	succeeds(t, command.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	succeeds(t, err)
	r.Drop()
	_ = command.Wait()
	testhost.Equal(t, command.ProcessState.ExitCode(), 255)
	r.inside("touch go")
	testhost.Eventually(t, "the command goes on", func() bool { return testhost.Read(r.Dir(box)+"/went") == "" })
}
