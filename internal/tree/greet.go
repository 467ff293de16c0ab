package tree

func (m *Mirror) greet() error {
	m.out.message(messageHello, m.journal.boot)
	summary := m.summary()
	if m.out.bytes(summary[:]); m.out.flush() != nil {
		return m.out.err
	}
	if m.catchUp(); m.known.count > 0 {
		m.report.items[topicIgnored], m.report.items[topicExcluded] = nil, nil // told when it was first filled
	}
	m.in.require(m.in.byte() == messageHello)
	boot := m.in.text()
	if m.due = m.in.count(1) == 0; m.due {
		return m.in.err
	}
	theirs := map[string]entry{}
	weight := 0
	for message := m.in.byte(); message != messageEnd && m.in.err == nil; message = m.in.byte() {
		m.in.require(message == messageListed && weight < maxEntries)
		path := m.readPath()
		theirs[path], weight = m.in.entry(), weight+weightOf(path)
	}
	if m.in.err != nil {
		return m.in.err
	}
	forgot := m.compare(theirs, boot != m.journal.boot)
	m.journal.setBoot(boot)
	if m.due = len(theirs) > 0; forgot {
		return m.journal.sync()
	}
	return nil
}

// compare squares the record with a listing of the copy. A copy that was emptied, or whose
// machine may have lost power, is not believed to have deleted or changed anything. It
// reports whether a record was dropped for that reason.
func (m *Mirror) compare(theirs map[string]entry, rebooted bool) (forgot bool) {
	emptied := m.emptiedIn(theirs)
	for path := range m.mirrored() {
		if _, listed := theirs[path]; !listed {
			theirs[path] = entry{}
		}
	}
	for path, there := range theirs {
		f, known := m.folderOf(path), m.known.get(path)
		if emptied[f] && known.holdsContent() && m.judge(path, false).stays() {
			m.agree(path, record{})
			continue
		} else if there == known.entry {
			continue
		}
		m.mark(path, false)
		switch here, _ := m.lookIfShared(path, there); {
		case here.entry == there && there.kind != absent:
			m.agree(path, here.record)
		case f.OneWay, m.journal.wasSent(path, there):
			m.agree(path, record{entry: there})
		case rebooted || emptied[f]:
			forgot = forgot || known.kind != absent
			if m.agree(path, record{}); there.kind != absent {
				m.resend[path] = true
			}
		default:
			m.resend[path] = true
		}
	}
	return forgot
}

// emptiedIn returns the folders that have lost files and kept none. One that was
// on its way may have arrived afterwards, and so proves nothing.
func (m *Mirror) emptiedIn(theirs map[string]entry) map[*folder]bool {
	lost := func(path string, r record) bool {
		return r.holdsContent() && !theirs[path].holdsContent() && !m.journal.wasSent(path, theirs[path])
	}
	survived := func(path string, r record) bool {
		return r.holdsContent() && theirs[path].holdsContent() && !m.journal.wasSent(path, theirs[path]) && !m.judge(path, false).stays()
	}
	emptied := map[*folder]bool{}
	for name, f := range m.folders {
		if !f.OneWay && !m.known.anyBeneath(name, survived) && m.known.anyBeneath(name, lost) {
			emptied[f] = true
			m.report.add(topicRestored, name, "")
		}
	}
	return emptied
}

// lookIfShared does not let the copy test guesses at a file that stays here.
func (m *Mirror) lookIfShared(path string, there entry) (sight, error) {
	if m.judge(path, there.kind == directory).stays() {
		return sight{}, nil
	}
	return m.look(path)
}
