package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

func (s *sandbox) object() map[string]any {
	return map[string]any{
		"id": s.Workspace + "-" + s.Name, "name": s.Name, "workspace": s.Workspace, "labels": s.Labels, "annotations": map[string]string{},
		"resource_version": 1, "created_at": s.Created, "phase": s.Phase, "current_policy_version": 1,
	}
}

func get(r request) {
	s := r.find(r.name())
	object := s.object()
	maps.Copy(object, map[string]any{"policy_source": "sandbox", "revision": nil, "policy": nil})
	show(r, object, fmt.Sprintf("%s\n\n  %s %s\n  %s %s\n", paint(36, "Sandbox:"), paint(2, "Name:"), s.Name, paint(2, "Phase:"), s.Phase))
}

func list(r request) {
	r.connect()
	objects, names, table := []any{}, "", paint(1, "NAME  CREATED  PHASE")+"\n"
	for _, s := range loadAll(r.workspace()) {
		objects = append(objects, s.object())
		names += s.Name + "\n"
		table += s.Name + "  " + s.Created + "  " + paint(32, s.Phase) + "\n"
	}
	if r.has("--names") {
		table = names
	}
	show(r, objects, table)
}

func show(r request, value any, table string) {
	warn()
	switch r.value("--output") {
	case "json":
		fmt.Printf("%s\n", must(json.MarshalIndent(value, "", "  ")))
	case "yaml":
		check(errors.New("it does not play YAML"))
	default:
		fmt.Print(table)
	}
}
