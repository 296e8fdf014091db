package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/picket-ha/picket/integration/harness"
)

var kindTitles = map[harness.Kind]string{harness.Picket: "Picket", harness.Sentinel: "Sentinel"}

// report prints two Markdown tables, without and with passwords: a row for each client, a column for each trial.
func report(w io.Writer, trials []*trial) {
	for _, passwords := range []bool{false, true} {
		columns := slices.DeleteFunc(slices.Clone(trials), func(tr *trial) bool { return tr.passwords != passwords })
		header := []string{"Client, " + passwordsLabel(passwords)}
		for _, tr := range columns {
			header = append(header, fmt.Sprintf("%s %s", kindTitles[tr.kind], tr.fault))
		}
		fmt.Fprintln(w)
		printRow(w, header)
		printRow(w, slices.Repeat([]string{"---"}, len(header)))
		for i := range clients {
			printRow(w, clientRow(i, columns))
		}
	}
}

func clientRow(index int, columns []*trial) []string {
	row := []string{clients[index].name}
	for _, tr := range columns {
		if tr.results == nil {
			row = append(row, "not measured")
			continue
		}
		r := tr.results[index]
		row[0] = clients[index].name + " " + r.version
		row = append(row, r.cell())
	}
	return row
}

func (r result) cell() string {
	if !r.recovered {
		return fmt.Sprintf("no recovery, %d lost", r.lost)
	}
	return fmt.Sprintf("%d ms, %d lost", r.outage.Milliseconds(), r.lost)
}

func printRow(w io.Writer, cells []string) {
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}

func printErrors(w io.Writer, tr *trial) {
	for i, r := range tr.results {
		if len(r.remarks) > 0 {
			fmt.Fprintf(w, "--- %s printed %d other lines, ending with:\n%s\n", clients[i].name, len(r.remarks), r.lastRemarks())
		}
	}
}
