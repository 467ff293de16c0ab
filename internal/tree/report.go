package tree

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/creel/creel/internal/plaintext"
)

// topic is a kind of thing that the user is told.
type topic byte

const (
	// Either side has these to tell.
	topicIgnored topic = iota
	topicExcluded
	topicKeptBack
	topicFailed
	topicBlind
	// The same, of the copy.
	topicIgnoredThere
	topicExcludedThere
	topicKeptBackThere
	topicFailedThere
	topicBlindThere

	topicClash
	topicEditOverDelete
	topicGitClash
	topicBranch
	topicProtected
	topicUndone
	topicStaysThere
	topicRestored
	topicNotDeleted
	topicLeftThere
	topicCount
)

var sentences = [topicCount]string{
	topicIgnored:  "Git ignores these, so they are not in the sandbox: %s. To send one, name it in sandbox.sync.include.",
	topicExcluded: "These match sandbox.sync.exclude, so they are not in the sandbox: %s. If git tracks one, it looks deleted there.",
	topicKeptBack: "Git ignored these until a sandbox changed that, so they are still not sent to it: %s. To send one, name it in sandbox.sync.include.",
	topicFailed:   "These could not be mirrored on this machine, and are left as they are: %s.",
	topicBlind:    "Creel cannot watch %s for changes, so it scans the workspace at each call, which is slower. Raise the sysctl fs.inotify.max_user_watches, then run `creel gateway restart`.",

	topicIgnoredThere:  "Git ignores these, so what is new in them stays in the sandbox: %s. To get one, name it in sandbox.sync.include, or copy it to a path that is not ignored.",
	topicExcludedThere: "These match sandbox.sync.exclude, so what is new in them stays in the sandbox: %s.",
	topicKeptBackThere: "These stay in the sandbox, as this machine has its own that git once ignored: %s. To mirror one, name it in sandbox.sync.include.",
	topicFailedThere:   "These could not be mirrored in the sandbox, and are left as they are: %s.",
	topicBlindThere:    "The remote host cannot watch %s for changes, so it scans the workspace at each call, which is slower. Raise its sysctl fs.inotify.max_user_watches.",

	topicClash:          "Both sides changed these. Each has this machine's version, and the sandbox's is kept beside it: %s.",
	topicEditOverDelete: "One side deleted these while the other changed them, so they are kept: %s.",
	topicGitClash:       "Git was used on both sides at once, so this machine's branch and staged files hold in %s. What the sandbox wrote in the work tree is kept.",
	topicBranch:         "The sandbox's commits are kept, to be merged, as %s.",
	topicProtected:      "The host may run what these say, so a sandbox cannot change them. They are put back, and the sandbox's version is kept beside each: %s.",
	topicUndone:         "A sandbox cannot change these, so they are put back: %s.",
	topicStaysThere:     "The host may run what these say, so they stay in the sandbox: %s.",
	topicNotDeleted:     "The sandbox deleted these before it was mirrored. They are kept, and are there again: %s.",
	topicLeftThere:      "These no longer cross, and the sandbox keeps the version that it had: %s. Delete one there, or run `creel sandbox recreate`, if it must not have it.",
	topicRestored:       "The sandbox's copy of %s was emptied or lost. Nothing was deleted on this machine, and the copy is filled again. To delete every file, do it here.",
}

const (
	shownPaths = 8
	maxItems   = 10_000
)

func topicOf(v verdict) topic { return topicIgnored + topic(v-ignored) }

func (t topic) there() topic { return t + topicIgnoredThere }

// report gathers, for each topic, paths and a detail about each.
type report struct {
	items [topicCount]map[string]string
	// told keeps a lasting failure from being told at every call.
	told map[string]string
}

func (r *report) add(t topic, path, detail string) {
	if t == topicFailed || t == topicFailedThere {
		if r.told[path] == detail {
			return
		} else if r.told == nil || len(r.told) > maxItems {
			r.told = map[string]string{}
		}
		r.told[path] = detail
	}
	if r.items[t] == nil {
		r.items[t] = map[string]string{}
	}
	if len(r.items[t]) < maxItems {
		r.items[t][path] = detail
	}
}

func (r *report) empty() bool {
	return !slices.ContainsFunc(r.items[:], func(items map[string]string) bool { return len(items) > 0 })
}

// take returns a sentence for each topic, and forgets them.
func (r *report) take() (notices []string) {
	for t, items := range r.items {
		if len(items) == 0 {
			continue
		}
		var shown []string
		for _, path := range slices.Sorted(maps.Keys(items))[:min(len(items), shownPaths)] {
			text := show(path)
			if items[path] != "" {
				text += fmt.Sprintf(" (%.300s)", plaintext.Line(items[path]))
			}
			shown = append(shown, text)
		}
		if more := len(items) - len(shown); more > 0 {
			shown = append(shown, fmt.Sprint("and ", more, " more"))
		}
		notices, r.items[t] = append(notices, fmt.Sprintf(sentences[t], strings.Join(shown, ", "))), nil
	}
	return notices
}

// clip keeps no more of the copy's words than can be shown.
func clip(text string) string { return strings.Clone(text[:min(len(text), 512)]) }

func show(path string) string {
	switch relative := inFolder(path); {
	case strings.HasPrefix(path, gitFolderPrefix):
		return fmt.Sprintf(`"%.300s"`, plaintext.Line(".git/"+relative))
	case relative != "":
		return fmt.Sprintf(`"%.300s"`, plaintext.Line(relative))
	}
	return "the workspace"
}
