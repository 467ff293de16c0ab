package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// The states of a Grant.
const (
	GrantActive   = "active"
	GrantExpired  = "expired"
	GrantInactive = "inactive" // it is in a form that never matches
)

// Grant is what a person allowed for a time, or for good.
type Grant struct {
	ID string `json:"id"`
	// GrantID is ID under OpenClaw's name for it.
	GrantID string `json:"grantId"`
	Agent   string `json:"agentId"`
	// Command is the entry's description, or else its pattern.
	Command    string `json:"command"`
	Pattern    string `json:"pattern"`
	ArgPattern string `json:"argPattern,omitempty"`
	State      string `json:"state"`
	ExpiresAt  *int64 `json:"expiresAtMs"`
	LastUsedAt *int64 `json:"lastUsedAtMs"`
}

func isGrant(entry config.Entry) bool {
	return entry.List == config.Grants || entry.List == config.Allowlist && entry.Source == config.SourceAllowAlways
}

// grantID names an entry with no id by what it says, since its place can change.
func grantID(e config.Entry) string {
	if e.ID != "" {
		return e.ID
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{e.Agent, e.List, e.Pattern, e.ArgPattern})))
}

// Grants lists the timed grants and then the saved rules, each with the newest first.
func (a Admin) Grants(now time.Time) ([]Grant, error) {
	approvals, err := config.LoadApprovals(a.State)
	if err != nil {
		return nil, err
	}
	timed, lasting := []Grant{}, []Grant{}
	for _, e := range slices.Backward(approvals.Entries()) {
		if !isGrant(e) {
			continue
		}
		grant := Grant{
			ID: grantID(e), GrantID: grantID(e), Agent: cmp.Or(e.Agent, config.EveryAgent), Command: cmp.Or(e.Description, e.Pattern),
			Pattern: e.Pattern, ArgPattern: e.ArgPattern, State: GrantActive,
		}
		if e.LastUsedAt != 0 {
			grant.LastUsedAt = &e.LastUsedAt
		}
		if flawOf(e) != "" {
			grant.State = GrantInactive
		}
		if e.ExpiresAt == 0 {
			lasting = append(lasting, grant)
			continue
		}
		if grant.ExpiresAt = &e.ExpiresAt; e.ExpiresAt <= now.UnixMilli() {
			grant.State = GrantExpired
		}
		timed = append(timed, grant)
	}
	return append(timed, lasting...), nil
}

// Revoke removes a grant, so that its command asks again.
func (a Admin) Revoke(ctx context.Context, id string) (*ListEdit, error) {
	return a.editList(ctx, "revoked", func(d *config.ApprovalsDraft) ([]config.Entry, error) {
		removed := d.Remove(func(e config.Entry) bool { return isGrant(e) && strings.EqualFold(grantID(e), strings.TrimSpace(id)) })
		if len(removed) == 0 {
			return nil, fault.Input.Errorf("there is no grant %.80q; it may have ended or been revoked already", id).WithFix("`creel approvals grants list` shows those there are")
		}
		return removed, nil
	})
}
