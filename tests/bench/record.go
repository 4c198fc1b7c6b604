package main

import (
	"bytes"
	"encoding/csv"
	"os"
	"strconv"
	"time"
)

// A record is one figure of a run.
type record struct {
	// name is the case's, and variant says what ran it.
	name, variant, runtime string
	time                   time.Duration
	// residentMB is 0 where memory was not measured.
	residentMB int
}

// writeRecords writes the file that scripts/plot.py reads.
func writeRecords(path string, records []record) error {
	rows := [][]string{{"case", "variant", "runtime", "microseconds", "resident_mb"}}
	for _, r := range records {
		resident := ""
		if r.residentMB > 0 {
			resident = strconv.Itoa(r.residentMB)
		}
		rows = append(rows, []string{r.name, r.variant, r.runtime, microseconds(r.time), resident})
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
