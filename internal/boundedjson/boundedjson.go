// Package boundedjson decodes JSON from another process, quickly and safely.
package boundedjson

import (
	"bytes"
	standard "encoding/json"

	"github.com/segmentio/encoding/json"
)

// maxDepth is the nesting at which encoding/json gives up.
const maxDepth = 10000

// Unmarshal is json.Unmarshal at several times the speed. The fast decoder recurses
// without limit, so text that could nest deeply is first checked by the slow one.
func Unmarshal(data []byte, value any) error {
	if len(data) > maxDepth && bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxDepth && !standard.Valid(data) {
		return standard.Unmarshal(data, value) // for its error
	}
	return json.Unmarshal(data, value)
}
