package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel/internal/boundedjson"
)

const (
	formatVersion = 1
	hashSize      = 2 * sha256.Size
	hashKey       = `,"hash":"`
)

// Record is an entry with its place in the chain.
type Record struct {
	Version int `json:"v"`
	Entry
	// Prev is the Hash of the entry before, and empty for the first.
	Prev string `json:"prev"`
	// Hash is the SHA-256 of the line as written, up to the comma before this key.
	Hash string `json:"hash,omitempty"`
}

// Link names an entry of a chain. The zero Link comes before the first.
type Link struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
}

func (r *Record) link() Link { return Link{r.Seq, r.Hash} }

func (r *Record) follows(last Link) bool { return r.Seq == last.Seq+1 && r.Prev == last.Hash }

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func seal(hash string) string { return hashKey + hash + `"}` }

// appendLine adds to lines the entry that follows last, and moves last on to it.
func appendLine(lines []byte, entry Entry, last *Link) ([]byte, error) {
	entry.Seq = last.Seq + 1
	start := len(lines)
	lines, err := json.Append(lines, &Record{Version: formatVersion, Entry: entry, Prev: last.Hash}, json.SortMapKeys)
	if err != nil {
		return nil, err
	}
	lines = lines[:len(lines)-1] // the closing brace
	*last = Link{entry.Seq, hashOf(lines[start:])}
	return append(append(lines, seal(last.Hash)...), '\n'), nil
}

// decode returns nil for a line that is no entry.
func decode(line []byte) *Record {
	record := new(Record)
	if boundedjson.Unmarshal(line, record) != nil || record.Version == 0 {
		return nil
	}
	return record
}

// intact reports whether line, from which r was decoded, is as it was written.
func (r *Record) intact(line []byte) bool {
	hashed, sealed := bytes.CutSuffix(line, []byte(seal(r.Hash)))
	return sealed && hashOf(hashed) == r.Hash
}

// torn reports whether a line that is no entry is the start of the one after last. After a
// power failure, zeros may stand for what did not reach the disk.
func torn(line []byte, last Link) bool {
	written := bytes.TrimRight(line, "\x00")
	start := fmt.Appendf(nil, `{"v":%d,"seq":%d,`, formatVersion, last.Seq+1)
	return len(line) > 0 && (bytes.HasPrefix(written, start) || bytes.HasPrefix(start, written))
}
