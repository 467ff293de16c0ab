package approval

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/creel/creel/internal/fault"
)

const (
	maxPending = 256
	// lookAgain is how soon a change that another process made is seen.
	lookAgain = 500 * time.Millisecond
)

// ErrAnswered is in the chain of the error for a request that has another answer already.
var ErrAnswered = errors.New("was already answered")

// Broker keeps the requests of one state directory. It is safe for concurrent use.
type Broker struct {
	store store
	// onAnswer is called once for each request, before its answer counts. If it fails,
	// the request stays as it was.
	onAnswer func(ctx context.Context, answered *Approval, call []byte) error

	mu       sync.Mutex
	changed  chan struct{} // closed at the next change
	prunedAt time.Time
}

func storeIn(stateDir string) store { return store(filepath.Join(stateDir, "approvals")) }

// NewBroker touches no file until there is a request.
func NewBroker(stateDir string, onAnswer func(context.Context, *Approval, []byte) error) *Broker {
	return &Broker{store: storeIn(stateDir), onAnswer: onAnswer, changed: make(chan struct{})}
}

// Add stores a new request, which waits for that long.
func (b *Broker) Add(record *Record, patience time.Duration) error {
	if len(b.Open(context.Background())) >= maxPending {
		return fault.Limit.Errorf("%d requests wait for approval, which is the limit, so nothing was run", maxPending).
			WithFix("wait for answers; `creel approvals pending` lists them")
	}
	now := time.Now()
	record.Version, record.CreatedAt, record.ExpiresAt = recordVersion, now.UnixMilli(), now.Add(patience).UnixMilli()
	unlock, err := b.store.lock(context.Background(), stripe(record.ID))
	if err != nil {
		return err
	}
	defer unlock()
	b.mu.Lock()
	if now.Sub(b.prunedAt) > time.Hour {
		b.prunedAt = now
		b.store.prune()
	}
	b.mu.Unlock()
	return b.save(record)
}

func stripe(id string) string { return id[len(id)-1:] }

func (b *Broker) save(record *Record) error {
	if err := b.store.save(record); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.changed)
	b.changed = make(chan struct{})
	return nil
}

func (r *Record) overdue() bool { return r.Call != nil && time.Now().UnixMilli() >= r.ExpiresAt }

// update calls change on the record as it is under the lock, once it has expired if it is due to.
func (b *Broker) update(ctx context.Context, id string, change func(*Record) error) (*Record, error) {
	if _, err := b.store.load(id); err != nil {
		return nil, err
	}
	unlock, err := b.store.lock(ctx, stripe(id))
	if err != nil {
		return nil, err
	}
	defer unlock()
	record, err := b.store.load(id)
	if err == nil && record.overdue() {
		err = b.end(ctx, record, Answer{Decision: Expired})
	}
	if err != nil {
		return nil, err
	}
	return record, change(record)
}

func (b *Broker) end(ctx context.Context, record *Record, answer Answer) error {
	answer.At = time.Now().UnixMilli()
	record.Answer = &answer
	if err := b.onAnswer(ctx, &record.Approval, record.Call); err != nil {
		return err
	}
	if !answer.Allows() {
		record.Call = nil
	}
	return b.save(record)
}

// Get returns a request, pending or ended.
func (b *Broker) Get(ctx context.Context, id string) (*Record, error) {
	record, err := b.store.load(id)
	if err == nil && record.overdue() {
		return b.update(ctx, id, func(*Record) error { return nil })
	}
	return record, err
}

// Open returns the requests that are pending, or allowed and not yet started, oldest first.
func (b *Broker) Open(ctx context.Context) []*Record {
	var records []*Record
	for _, id := range b.store.ids("") {
		// One that cannot be read cannot run, and says why to whoever names it.
		if record, err := b.Get(ctx, id); err == nil && record.Call != nil {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	return records
}

// Resolve gives a request its answer. To repeat the answer that it has is no error.
func (b *Broker) Resolve(ctx context.Context, id string, answer Answer) (record *Record, applied bool, err error) {
	record, err = b.update(ctx, id, func(record *Record) error {
		switch first := record.Answer; {
		case first == nil:
		case first.Decision == Expired || first.Decision == Withdrawn:
			return record.Refusal()
		case first.Decision == answer.Decision && first.For == answer.For:
			return nil
		default:
			return fault.Input.Errorf("request %s %w: %s, by %s at %s", id, ErrAnswered, first.Decision, first.By, clock(first.At)).
				WithFix("the first answer stands; `creel approvals grants revoke` takes back a rule that it saved")
		}
		if err := record.Request.Check(answer); err != nil {
			return err
		}
		applied = true
		return b.end(ctx, record, answer)
	})
	return record, applied, err
}

// Withdraw ends a request, unless its command has been started.
func (b *Broker) Withdraw(ctx context.Context, id, why string) (*Record, error) {
	return b.update(ctx, id, func(record *Record) error {
		if record.Call == nil {
			return nil
		}
		return b.end(ctx, record, Answer{Decision: Withdrawn, Reason: why})
	})
}

// Start calls start with the Call of a request that has been allowed, unless that has
// ever been done. It returns only when whoever came first has finished starting it.
func (b *Broker) Start(ctx context.Context, id string, start func(*Approval, []byte) error) (*Record, error) {
	return b.update(ctx, id, func(record *Record) error {
		call := record.Call
		if record.Answer == nil || call == nil {
			return nil
		}
		// Saved first, so that a crash loses the command rather than runs it twice.
		record.Call = nil
		if err := b.save(record); err != nil {
			return err
		}
		if err := start(&record.Approval, call); err != nil {
			record.Failure = fault.From(err)
			return b.save(record)
		}
		return nil
	})
}

// until calls done now and after each change, until it reports true or ctx ends.
func (b *Broker) until(ctx context.Context, done func() bool) {
	for ctx.Err() == nil {
		b.mu.Lock()
		changed := b.changed
		b.mu.Unlock()
		if done() {
			return
		}
		select {
		case <-changed:
		case <-time.After(lookAgain):
		case <-ctx.Done():
		}
	}
}

// Await returns once the request has ended, cannot be read, or ctx ends.
func (b *Broker) Await(ctx context.Context, id string) {
	b.until(ctx, func() bool {
		record, err := b.Get(ctx, id)
		return err != nil || record.Answer != nil
	})
}

// Watch tells of each pending request, and again when it has an answer, until ctx ends.
func (b *Broker) Watch(ctx context.Context, tell func(Approval)) {
	told := map[string]bool{}
	b.until(ctx, func() bool {
		pending := map[string]bool{}
		for _, record := range b.Open(ctx) {
			if record.Answer == nil {
				if pending[record.ID] = true; !told[record.ID] {
					tell(record.Approval)
				}
			}
		}
		for id := range told {
			if pending[id] {
				continue
			}
			if record, err := b.store.load(id); err == nil && record.Answer != nil {
				tell(record.Approval)
			}
		}
		told = pending
		return false
	})
}
