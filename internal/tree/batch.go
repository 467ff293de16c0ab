package tree

import (
	"errors"
	"io"
	"time"

	"github.com/creel/creel/internal/hostpath"
)

// batch is what the host keeps while it takes in one batch.
type batch struct {
	begun, acked, askedAgain bool
	// refill says that the copy waits to be filled again.
	refill  bool
	emptied map[*folder]bool
	// held are the paths that must not change, folded. It is nil until the guard has been asked.
	// The folders above them are in it as false.
	held      map[string]bool
	guardDone func()
	// These are by git directory.
	clashed, hosts, recalled map[string]bool
}

func newBatch() *batch {
	return &batch{emptied: map[*folder]bool{}, clashed: map[string]bool{}, hosts: map[string]bool{}, recalled: map[string]bool{}}
}

func (b *batch) close() {
	if b.guardDone != nil {
		b.guardDone()
	}
	b.guardDone = nil
}

func (b *batch) hold(path string) {
	path = fold(path)
	b.held[path] = true
	for dir := parent(path); dir != "" && !b.held[dir]; dir = parent(dir) {
		b.held[dir] = false
	}
}

// leadsToHeld reports whether a link at path would decide what a held path is.
func (b *batch) leadsToHeld(path string) bool {
	held, listed := b.held[fold(path)]
	return listed && !held
}

func (b *batch) holds(path string) bool {
	for path = fold(path); path != "" && len(b.held) > 0; path = parent(path) {
		if b.held[path] {
			return true
		}
	}
	return false
}

func (m *Mirror) askGuard(b *batch) (err error) {
	if b.held != nil || m.host.Guard == nil {
		return nil
	}
	var held []string
	held, b.guardDone, err = m.host.Guard()
	b.held = map[string]bool{}
	for _, f := range m.folders {
		for _, path := range held {
			if hostpath.Within(path, f.Path) {
				b.hold(hostpath.Rebase(path, f.Path, f.Name))
			}
		}
	}
	return err
}

func (m *Mirror) receiveBatches() error {
	buffer := make([]byte, blockBytes)
	for {
		if err := m.receiveBatch(buffer); err != nil {
			return err
		}
	}
}

func (m *Mirror) receiveBatch(buffer []byte) error {
	b := newBatch()
	defer b.close()
	for message := m.in.byte(); message != messageEnd && m.in.err == nil; message = m.in.byte() {
		if message != messageChange {
			m.receiveWord(message, b)
		} else if err := m.receiveChange(b, buffer); err != nil {
			return err
		}
	}
	if errors.Is(m.in.err, io.EOF) {
		return errors.New("the mirror's stream was closed")
	} else if m.in.err != nil {
		return m.in.err
	}
	b.close() // so that the guard has had its say before the call returns
	m.mu.Lock()
	defer m.mu.Unlock()
	m.askForWaiting()
	m.applied++
	m.refilling = m.refilling || b.refill
	if m.due = m.due || b.refill && m.active || len(m.resend) > 0; b.acked {
		m.acked++
	}
	m.stirred.Broadcast()
	if b.refill {
		return m.journal.sync()
	} else if m.acked == m.sent {
		return m.journal.tidy(m.known)
	}
	return m.journal.flush()
}

// receiveWord takes any message of a batch but a change.
func (m *Mirror) receiveWord(message byte, b *batch) {
	var path, detail string
	var t topic
	switch message {
	case messageReject:
		path, detail = m.readPath(), m.in.text()
	case messageEmptied:
		path = m.in.text()
		m.in.require(m.folders[path] != nil || isPlain(path) && m.folderOf(path) != nil && classify(path).role == roleGitDir && len(b.hosts) < maxUntaken)
	case messageNotice:
		path, detail, t = m.in.text(), m.in.text(), topic(m.in.count(uint64(topicBlind)))
	default:
		m.in.require(message == messageAck && !b.acked)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.in.err != nil:
	case message == messageNotice:
		m.report.add(t.there(), clip(path), clip(detail))
	case message == messageEmptied && m.folders[path] == nil:
		m.holdReplaced(path, b)
	case message == messageEmptied:
		b.emptied[m.folders[path]], b.refill = true, true
		m.report.add(topicRestored, path, "")
	case message == messageReject:
		_, flew := m.flight[path]
		m.in.require(flew)
		if delete(m.flight, path); detail == "" {
			m.mark(path, false)
		} else {
			m.unsent[path], m.triedAt = true, time.Now()
			m.report.add(topicFailedThere, path, clip(detail))
		}
	default:
		if m.in.require(m.acked < m.sent); m.in.err != nil {
			return
		}
		for path, r := range m.flight {
			if m.agree(path, r); m.lookedInFlight {
				m.mark(path, false)
			}
			delete(m.report.told, path)
		}
		m.flight, m.lookedInFlight, b.acked = map[string]record{}, false, true
	}
}
