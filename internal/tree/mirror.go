package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/creel/creel/internal/progress"
)

const (
	// retryPause is how often a change that failed, as for want of space, is tried again.
	retryPause = 5 * time.Second
	// manyChanges take long enough to be told of.
	manyChanges = 500
)

var errReplaced = errors.New("a folder that is mirrored has been moved or replaced on this machine")

// Host is what a Mirror needs besides its Options.
type Host struct {
	// KeptBack is the file that lists what git ignored until a sandbox changed that. All mirrors share it.
	KeptBack string
	// KeepFiles has what the copy has deleted so far put back, as it has not been mirrored until now.
	KeepFiles bool
	// Guard, if set, is called before changes are brought back, and its done after them. It
	// returns the real paths that must not change.
	Guard func() (held []string, done func(), err error)
}

// Mirror is the host's side. It is safe for concurrent use.
type Mirror struct {
	side
	host Host

	// requested counts the wishes for a batch of changes, and served those that have been met.
	requested, served uint64
	// acked counts the batches that the copy has applied. Only one is ever in flight.
	acked     uint32
	flight    map[string]record
	lastCount int
	// lookedInFlight says that files were compared with records that were about to change.
	lookedInFlight bool

	// resend are the paths to ask for, due says that the copy is to be asked, and asked when it was.
	resend map[string]bool
	due    bool
	asked  uint32
	// refilling says that the copy waits to be filled again, and active that calls are being made.
	refilling, active bool

	// unsent and untaken are the changes of either side that failed, and missing those of git's among the second.
	unsent, untaken map[string]bool
	missing         gaps
	triedAt         time.Time
	// waiting are the changes that the rules refused, each true for a folder. They were last judged at waitingAge.
	waiting    map[string]bool
	waitingAge int
	// clashes has the copy that was last made of each file while it is still in dispute.
	clashes map[string]keptCopy
	// packed are the references in the version of packed-refs that was last read.
	packed   map[string]string
	packedAs entry
}

// Open meets the Copy at the other end of stream, and brings back what has changed there. It
// sends nothing before Mark. If it fails, it has closed stream.
func Open(ctx context.Context, options Options, host Host, stream io.ReadWriteCloser) (*Mirror, error) {
	m := &Mirror{
		host: host, resend: map[string]bool{}, unsent: map[string]bool{}, untaken: map[string]bool{},
		missing: gaps{}, waiting: map[string]bool{}, clashes: map[string]keptCopy{},
	}
	if err := m.open(options); err != nil {
		stream.Close()
		return nil, err
	}
	m.connect(stream)
	m.kept.file = host.KeptBack
	stopWatching := context.AfterFunc(ctx, m.cut)
	err := m.greet()
	if stopWatching(); err == nil {
		m.out.before = func() error {
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.journal.flush()
		}
		m.listen(func() {})
		m.workers.Go(func() { m.end(m.sendBatches()) })
		m.workers.Go(func() { m.end(m.receiveBatches()) })
		err = m.Await(ctx, 0)
	}
	if err != nil {
		m.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for path := range m.journal.doubted { // the copy has now told of all that it has
		m.agree(path, m.known.get(path))
	}
	clear(m.journal.doubted)
	m.host.KeepFiles = false
	return m, nil
}

// Mark implements wire.Barrier. It returns as soon as the batch is on its way.
func (m *Mirror) Mark(ctx context.Context) (uint32, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.requireFolders(errReplaced); err != nil {
		return 0, err
	}
	if m.active = true; len(m.unsent)+len(m.untaken) > 0 && time.Since(m.triedAt) > retryPause {
		m.retry()
	}
	if !m.drain() && !m.refilling && !m.due && !m.lookedInFlight {
		return m.sent, nil
	}
	m.requested++
	mine := m.requested
	m.stirred.Broadcast()
	err := m.waitLocked(ctx, func() bool { return m.served >= mine })
	if m.lastCount >= manyChanges {
		progress.Say(ctx, fmt.Sprintf("Copying %d files to the sandbox", m.lastCount))
	}
	return m.sent, err
}

// Await implements wire.Barrier.
func (m *Mirror) Await(ctx context.Context, count uint32) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waitLocked(ctx, func() bool { return m.applied >= count && !m.due && m.acked >= m.asked })
}

// Fill returns once the copy has all that is here and can cross, and fails if it could not take some of it.
func (m *Mirror) Fill(ctx context.Context) error {
	const rounds = 3 // for files that change just as they are sent
	for range rounds {
		count, err := m.Mark(ctx)
		if err != nil {
			return err
		}
		m.mu.Lock()
		err = m.waitLocked(ctx, func() bool { return m.acked >= count })
		for path := range m.unsent {
			err = cmp.Or(err, fmt.Errorf("%s could not be written: %s", show(path), m.report.told[path]))
		}
		m.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// Notices returns what the user has not been told yet.
func (m *Mirror) Notices() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.report.take()
}

// sendBatches never holds the lock while it writes, so that what comes is always taken in.
func (m *Mirror) sendBatches() error {
	buffer := make([]byte, blockBytes)
	for {
		changes, resend, err := m.nextBatch()
		if err != nil {
			return err
		}
		for path := range resend {
			m.out.message(messageResend, path)
		}
		m.sendAll(changes, buffer, func(path string, r record) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.flight[path] = r
			delete(m.clashes, path) // what is reported next may not have come from the version that was kept
			m.journal.add(noteSent, path, record{entry: r.entry})
		}, func(path string, err error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.notSent(path, err)
		})
		if m.out.message(messageEnd); m.out.flush() != nil {
			return m.out.err
		}
	}
}

// nextBatch waits until there is one to send, and begins it.
func (m *Mirror) nextBatch() (changes []*change, resend map[string]bool, err error) {
	var refilledFor, ask uint64
	m.mu.Lock()
	for len(changes) == 0 && refilledFor+ask == 0 {
		if err = m.waitLocked(context.Background(), func() bool { return m.acked == m.sent && (m.requested > m.served || m.due) }); err != nil {
			break
		}
		if m.requested > m.served || m.refilling && m.active {
			m.gather()
			m.askForWaiting()
			if changes = m.take(nil); m.refilling {
				refilledFor = uint64(m.applied)
			}
			m.served, m.refilling, m.lastCount = m.requested, false, len(changes)
		}
		if m.due {
			resend, ask = m.resend, 1
			m.resend, m.due, m.asked = map[string]bool{}, false, m.sent+1
		}
		m.stirred.Broadcast()
	}
	if err != nil {
		m.mu.Unlock()
		return nil, nil, err
	}
	m.sent++
	m.flight, m.lookedInFlight = make(map[string]record, len(changes)), false
	seen := m.applied
	m.mu.Unlock()
	m.out.message(messageBegin)
	m.out.number(uint64(seen))
	m.out.number(refilledFor)
	m.out.number(ask)
	return changes, resend, nil
}
