package skill

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v3"

	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/regularfile"
)

const (
	manifestName = "SKILL.md"
	// maxManifest is OpenClaw's default bound.
	maxManifest = 256_000
	// maxValue bounds the YAML parser, whose time grows faster than its input.
	maxValue = 16 << 10
)

var errUnfit = fmt.Errorf("it is not a regular file of at most %d bytes", maxManifest)

// manifest is what the front matter of a SKILL.md says.
type manifest struct {
	name, key, primaryEnv          string
	always                         bool
	os, bins, anyBins, env, config []string
}

func readManifest(path string) (manifest, error) {
	file, info, err := regularfile.Open(os.OpenFile, path, os.O_RDONLY|syscall.O_NOFOLLOW)
	if errors.Is(err, regularfile.ErrIrregular) {
		return manifest{}, errUnfit
	} else if err != nil {
		return manifest{}, err
	}
	defer file.Close()
	if info.Size() > maxManifest {
		return manifest{}, errUnfit
	}
	data, err := io.ReadAll(io.LimitReader(file, maxManifest))
	if err != nil {
		return manifest{}, err
	}
	return parseManifest(string(data))
}

func parseManifest(text string) (manifest, error) {
	values, err := frontMatter(text)
	if err != nil {
		return manifest{}, err
	}
	name, err := parseValue("name", values["name"])
	if err != nil {
		return manifest{}, err
	}
	m := manifest{name: scalar(name)}
	metadata, err := parseValue("metadata", values["metadata"])
	if err == nil && metadata != nil && metadata.Kind == json5.String {
		metadata, err = parseValue("metadata", metadata.Text)
	}
	own := cmp.Or(metadata.Get("openclaw"), metadata.Get("clawdbot")) // its former name
	requires := own.Get("requires")
	m.key, m.primaryEnv, m.os = scalar(own.Get("skillKey")), scalar(own.Get("primaryEnv")), names(own.Get("os"))
	m.always = own.Get("always") != nil && own.Get("always").Bool
	m.bins, m.anyBins = names(requires.Get("bins")), names(requires.Get("anyBins"))
	m.env, m.config = names(requires.Get("env")), names(requires.Get("config"))
	return m, err
}

// frontMatter returns the text after each top-level key. Values are parsed one by one, since
// many a description is not valid YAML, and OpenClaw loads such skills all the same.
func frontMatter(text string) (map[string]string, error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	first, text, _ := strings.Cut(text, "\n")
	values := map[string]string{}
	if strings.TrimRight(first, " \t") != "---" {
		return values, nil
	}
	key, start, at := "", 0, 0
	for line := range strings.Lines(text) {
		next, _, isKey := strings.Cut(line, ":")
		closes := strings.TrimRight(line, " \t\n") == "---"
		if name := strings.Trim(next, `"'`); closes || isKey && plainName(name) {
			if _, twice := values[key]; twice {
				return nil, fmt.Errorf("its front matter has %s twice", key)
			}
			values[key] = text[start:at]
			key, start = name, at+len(next)+1
		}
		if closes {
			return values, nil
		}
		at += len(line)
	}
	return nil, errors.New("no --- ends its front matter")
}

// parseValue reads JSON5, or else YAML. It returns nil for a value that is empty.
func parseValue(key, text string) (*json5.Node, error) {
	if len(text) > maxValue {
		return nil, fmt.Errorf("its %s is longer than %d bytes", key, maxValue)
	}
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if doc, err := json5.Parse(key, []byte(text)); err == nil {
		return doc.Root, nil
	}
	var entry map[string]any
	err := yaml.Unmarshal([]byte(key+": "+text), &entry)
	data, jsonErr := json.Marshal(entry[key])
	doc, json5Err := json5.Parse(key, data)
	if err := cmp.Or(err, jsonErr, json5Err); err != nil {
		return nil, fmt.Errorf("its %s is neither JSON5 nor YAML: %w", key, err)
	}
	return doc.Root, nil
}

func scalar(n *json5.Node) string {
	if n == nil || n.Kind == json5.Null || n.Kind >= json5.Array {
		return ""
	}
	return strings.TrimSpace(n.Text)
}

// names reads a list, or one text with commas.
func names(n *json5.Node) (list []string) {
	written := strings.Split(scalar(n), ",")
	if n != nil && n.Kind == json5.Array {
		for _, member := range n.Members {
			written = append(written, scalar(member.Value))
		}
	}
	for _, name := range written {
		if name = strings.TrimSpace(name); name != "" {
			list = append(list, name)
		}
	}
	return list
}
