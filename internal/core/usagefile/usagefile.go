// Package usagefile writes an export of usage, for billing systems and spreadsheets.
package usagefile

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Format is a kind of file.
type Format string

// The formats.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
)

// Row is what one subject used in one period, or on one day.
type Row struct {
	Subject string
	// Per is empty unless the limit is counted for each value within a subject.
	Per         string
	Start, End  time.Time
	Used, Limit int64
}

// Columns returns their names, for a limit with a per or without.
func Columns(hasPer bool) []string {
	columns := []string{"subject", "start", "end", "used", "limit"}
	if hasPer {
		return append(columns, "per")
	}
	return columns
}

// Writer keeps no row.
type Writer struct {
	format Format
	hasPer bool
	out    *bufio.Writer
	csv    *csv.Writer
	json   *json.Encoder
	fields []string
	// Most rows have the times of the one before.
	start, end timeText
}

type timeText struct {
	time time.Time
	text string
}

func (t *timeText) of(next time.Time) string {
	if t.text == "" || !next.Equal(t.time) {
		t.time, t.text = next, next.UTC().Format(time.RFC3339)
	}
	return t.text
}

// NewWriter returns a writer, which the caller must Close.
func NewWriter(w io.Writer, format Format, hasPer bool) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	file := &Writer{format: format, hasPer: hasPer, out: out, csv: csv.NewWriter(out), json: json.NewEncoder(out)}
	if format == CSV {
		_ = file.csv.Write(Columns(hasPer)) // Close reports any error
	}
	return file
}

// Write adds a row.
func (w *Writer) Write(row Row) error {
	start, end := w.start.of(row.Start), w.end.of(row.End)
	if w.format == JSONLines {
		return w.json.Encode(jsonRow{row.Subject, start, end, row.Used, row.Limit, row.Per, unlessText(row.Subject), unlessText(row.Per)})
	}
	w.fields = append(w.fields[:0], asText(row.Subject), start, end, strconv.FormatInt(row.Used, 10), strconv.FormatInt(row.Limit, 10))
	if w.hasPer {
		w.fields = append(w.fields, asText(row.Per))
	}
	return w.csv.Write(w.fields)
}

// Close writes what is left. It does not close the underlying writer.
func (w *Writer) Close() error {
	w.csv.Flush()
	return w.out.Flush()
}

// asText puts an apostrophe before what a spreadsheet would run as a formula. It does so too if
// the text already has some there, so that no two subjects are written alike.
func asText(text string) string {
	if rest := strings.TrimLeft(text, "' "); rest != "" && strings.ContainsRune("=+-@\t\r\n", rune(rest[0])) {
		return "'" + text
	}
	return text
}

type jsonRow struct {
	Subject string `json:"subject"`
	Start   string `json:"start"`
	End     string `json:"end"`
	Used    int64  `json:"used"`
	Limit   int64  `json:"limit"`
	Per     string `json:"per,omitempty"`
	// These have the exact bytes of what JSON cannot spell.
	RawSubject []byte `json:"subject_base64,omitempty"`
	RawPer     []byte `json:"per_base64,omitempty"`
}

func unlessText(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}
