package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/admin"
)

func (a *app) grantsCommand() *cobra.Command {
	type page struct {
		Grants []admin.Grant `json:"grants"`
		Total  int           `json:"total"`
	}
	var limit int
	list := withGateway(a.administers(&cobra.Command{
		Use: "list", Short: "List what was allowed for a time or for good", Example: "  creel approvals grants list", Args: exactArgs(0),
	}, func(self *cobra.Command, files admin.Admin, _ []string) error {
		if limit < 1 {
			return usageError(self, errors.New("--limit must be 1 or more"))
		}
		grants, err := files.Grants(time.Now())
		return show(a, page{grants[:min(limit, len(grants))], len(grants)}, err, func(p page) { printGrants(p.Grants, p.Total) })
	}))
	list.Flags().IntVar(&limit, "limit", 200, "the most to list")

	revoke := withGateway(a.administers(&cobra.Command{
		Use: "revoke ID", Short: "Take a grant back, so that its command asks again", Args: exactArgs(1),
		Example: "  creel approvals grants revoke 3f2b8c1e-7d4a-4e09-b6f1-52c9a0d7e813",
	}, func(self *cobra.Command, files admin.Admin, args []string) error {
		result, err := files.Revoke(self.Context(), args[0])
		return show(a, map[string]string{"outcome": "revoked", "grantId": args[0]}, err, func(map[string]string) {
			for _, entry := range result.Changed {
				fmt.Printf("Revoked %s. It applies to the next call.\n", plain(cmp.Or(entry.Description, admin.Describe(entry))))
			}
		})
	}))
	return group("grants", "List and revoke what people have allowed", list, revoke)
}

func printGrants(grants []admin.Grant, total int) {
	if total == 0 {
		fmt.Println("There are no grants.")
		return
	}
	rows := [][]string{{"ID", "AGENT", "TIME LEFT", "LAST USED", "COVERS"}}
	for _, g := range grants {
		left, used := "until revoked", "-"
		if g.State != admin.GrantActive {
			left = g.State
		} else if g.ExpiresAt != nil {
			left = roughly(time.Until(time.UnixMilli(*g.ExpiresAt)))
		}
		if g.LastUsedAt != nil {
			used = lastUsed(*g.LastUsedAt)
		}
		rows = append(rows, []string{g.ID, g.Agent, left, used, g.Command})
	}
	printTable("", rows)
	if total > len(grants) {
		fmt.Printf("There are %d more; --limit %d lists them all.\n", total-len(grants), total)
	}
}
