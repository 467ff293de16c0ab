package gateway

import (
	"context"

	"github.com/creel/creel"
)

// withApprover returns the context of a call whose client hears of its request for approval.
func (c *connection) withApprover(r *request, present bool, resume string) context.Context {
	return creel.WithApprover(r.ctx, creel.Approver{
		Present: present, Resume: resume,
		Tell: func(approval creel.Approval) { c.tell(r.ID, approval) },
	})
}

func (c *connection) tell(call string, approval creel.Approval) {
	event := outgoing{Type: "event", Event: EventRequested, ID: call, Payload: approval}
	if approval.Answer != nil {
		event.Event = EventResolved
	}
	_ = c.frames.write(event, nil) // a lost client ends its calls and its subscription
}

// subscribe lasts as long as the connection, yet is no call in flight that would hold up a stop.
func subscribe(c *connection, _ *request) (_ any, err error) {
	if c.subscribed.CompareAndSwap(false, true) {
		err = c.server.runtime.Watch(c.life, func(approval creel.Approval) { c.tell("", approval) })
		c.subscribed.Store(err == nil)
	}
	return struct{}{}, err
}

func resolve(c *connection, r *request, params ResolveParams) (any, error) {
	approval, applied, err := c.server.runtime.Resolve(r.ctx, params.ID, params.Answer)
	return Resolution{Applied: applied, Approval: approval}, err
}
