package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/creel/creel/internal/plaintext"
)

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// warn prints what Creel has to say, which may quote names that a sandbox chose.
func warn(message string) { fmt.Fprintln(os.Stderr, "creel:", plainLines(message)) }

func plainLines(text string) string { return plaintext.Lines(text) }
func plain(text string) string      { return plaintext.Line(text) }

// printTable prints rows in aligned columns.
func printTable(indent string, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, plain(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Println(indent + strings.TrimRight(line, " \n"))
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
