package image

import (
	"errors"
	"slices"
	"strings"

	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
)

// tail keeps the end of a build's output, which is where it says why it failed.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 16 << 10
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(data), nil
}

// causes are known by the words of the engines, apt and npm. The first that fits wins:
// a pull that fails for want of a network is still a matter of pulling.
var causes = []struct {
	phrases    []string
	kind       fault.Kind
	cause, fix string
}{
	{
		[]string{"no space left on device", "enough free space"}, fault.Limit,
		"the engine's disk is full", "free some space; `ENGINE system df` shows what takes it",
	},
	{
		[]string{"invalid reference format", "repository name must be lowercase"}, fault.Input,
		"an image's name is not valid", "write --tag, and any image in --build-arg, as name:version, in lower case",
	},
	{
		[]string{
			"pull access denied", "manifest unknown", "manifest for ", "toomanyrequests", "failed to resolve source metadata",
			"failed to resolve reference", "failed to create llb definition", `/v2/"`, "error parsing http", "initializing source", "short-name",
		}, fault.Sandbox,
		"its base image cannot be pulled",
		"see that `ENGINE pull` reaches the registry, or bring the base image with `ENGINE load`; --build-arg DEBIAN=IMAGE (or NODE=IMAGE) names another",
	},
	{
		[]string{"failed to fetch", "temporary failure resolving", "eai_again", "enotfound", "econnrefused", "etimedout", "npm error network"}, fault.Sandbox,
		"the build cannot download packages",
		"give it a network: try --network host, or behind a proxy, --build-arg http_proxy=URL --build-arg https_proxy=URL",
	},
}

// Docker's older builder shows a step's errors in red, even to a pipe.
var withoutRed = strings.NewReplacer("\x1b[91m", "", "\x1b[0m", "")

// failure explains a build that ended with these words.
func failure(e *engine.Engine, tag, said string) error {
	if err := e.Failure("build", said); errors.Is(err, engine.ErrDown) {
		return unreachable(err)
	}
	lines := strings.Split(strings.TrimSpace(withoutRed.Replace(said)), "\n")
	for _, c := range causes {
		for _, line := range slices.Backward(lines) {
			if slices.ContainsFunc(c.phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(line), phrase) }) {
				return c.kind.Errorf("%s was not built, because %s: %.400s", tag, c.cause, strings.TrimSpace(line)).
					WithFix("%s", strings.ReplaceAll(c.fix, "ENGINE", e.Kind))
			}
		}
	}
	return fault.Sandbox.Errorf("%s was not built: %.400s", tag, lines[len(lines)-1]).WithFix("mend what %s's output names, and build again", e.Kind)
}

// unreachable ends the engine's advice, which is meant for a tool call, as suits a build.
func unreachable(err error) error {
	if !errors.Is(err, engine.ErrDown) {
		return err
	}
	down := fault.From(err)
	advice, _, _ := strings.Cut(down.Fix, ";")
	return down.WithFix("%s; then build again", advice)
}
