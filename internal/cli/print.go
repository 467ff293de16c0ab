package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// warn prints what Creel has to say, which may quote names that a sandbox chose.
func warn(message string) { fmt.Fprintln(os.Stderr, "creel:", plainLines(message)) }

func plainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = plain(line)
	}
	return strings.Join(lines, "\n")
}

// plain spells out the characters that a terminal would act on, or not show.
func plain(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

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
