package tree

import (
	"errors"
	"time"
)

// askAgain does so at once, at the next call, or after a pause, as the failure is likely to last.
func (m *Mirror) askAgain(in *incoming, err error, triedBefore bool) {
	m.untaken[in.path] = true
	m.missing.add(in.path, in.kind)
	switch {
	case isOvertaken(err) && !triedBefore:
		m.resend[in.path], in.askedAgain = true, true
	case errors.Is(err, errGap):
		if in.askedAgain {
			m.resend[in.path] = true
		}
	default:
		if m.report.add(topicFailed, in.path, cause(err)); errors.Is(err, errLocked) || isOvertaken(err) {
			m.triedAt = time.Time{}
		} else {
			m.triedAt = time.Now()
		}
	}
}

func (m *Mirror) refuse(in *incoming) {
	if len(m.waiting) < maxUntaken { // the others are asked for when the mirror is next opened
		m.waiting[in.path] = in.isDir
	}
	top, v := in.path, m.judge(in.path, in.isDir)
	if dir := m.topStaying(parent(in.path)); dir != "" {
		top = dir + "/"
	}
	if v.stays() && v != skipped && in.kind != absent {
		m.report.add(topicOf(v).there(), top, "")
	}
}

func (m *Mirror) retry() {
	m.triedAt = time.Now()
	for path := range m.unsent {
		m.mark(path, false)
	}
	clear(m.unsent)
	for path := range m.untaken {
		m.resend[path], m.due = true, true
	}
}

// askForWaiting asks again for what the rules no longer refuse.
func (m *Mirror) askForWaiting() {
	if m.waitingAge == m.rulesAge {
		return
	}
	m.waitingAge = m.rulesAge
	for path, isDir := range m.waiting {
		if !m.refuses(path, isDir) {
			m.resend[path], m.due = true, true
			delete(m.waiting, path)
		}
	}
}
