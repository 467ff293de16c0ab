package wire

import "context"

// Barrier orders calls after the changes to files that travel beside them, at no cost of a
// round trip: a request or reply says how many have been sent, and is held until they have arrived.
type Barrier interface {
	// Mark sends what has changed on this side, and returns the count for the other side's Await.
	Mark(context.Context) (uint32, error)
	// Await returns once all that was sent up to that count is in place.
	Await(ctx context.Context, count uint32) error
}

func markOf(ctx context.Context, barrier Barrier) (m mark, err error) {
	if m.given = barrier != nil; m.given {
		m.count, err = barrier.Mark(ctx)
	}
	return m, err
}

func (s *Server) awaitMark(ctx context.Context, m mark) (Barrier, error) {
	if !m.given || s.Barrier == nil {
		return nil, nil
	}
	barrier, err := s.Barrier()
	if err != nil {
		return nil, err
	}
	return barrier, barrier.Await(ctx, m.count)
}
