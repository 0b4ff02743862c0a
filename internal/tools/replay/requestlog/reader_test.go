package requestlog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rlserver/rlserver/algorithms"
)

// readAll returns each request as "Unix-µs subject method path", with @ before an address.
func readAll(log string, options Options) (requests []string, summary Summary, err error) {
	reader, err := NewReader(strings.NewReader(log), options)
	for err == nil {
		var r Request
		r, err = reader.Read()
		if errors.Is(err, io.EOF) {
			return requests, reader.Summary(), nil
		}
		if r.IsAnonymous {
			r.Subject = "@" + r.Subject
		}
		requests = append(requests, strings.TrimSpace(fmt.Sprintf("%d %s %s %s", r.Time, r.Subject, r.Method, r.Path)))
	}
	return nil, Summary{}, err
}

func gzipped(t *testing.T, text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return file.String()
}

func utf16(t *testing.T, text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const head, first, second = "time,user,method,path\n", "2023-11-14T22:13:20Z,zoë,GET,/a\n", "2023-11-14T22:13:21Z,bob,POST,/b\n"
	const plain = head + first + second
	for name, log := range map[string]string{
		"plain":                     plain,
		"no last line end":          strings.TrimSpace(plain),
		"CRLF":                      strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                        strings.ReplaceAll(plain, "\n", "\r"),
		"semicolons":                "sep=;\n" + strings.ReplaceAll(plain, ",", ";"),
		"tabs":                      strings.ReplaceAll(plain, ",", "\t"),
		"bars":                      strings.ReplaceAll(plain, ",", " | "),
		"spaces":                    strings.ReplaceAll(plain, ",", "  "),
		"byte order mark":           "\ufeff" + plain,
		"UTF-16":                    utf16(t, plain, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian":        utf16(t, plain, unicode.BigEndian, unicode.UseBOM),
		"subject before a bar":      "user | time | method | path\nzoë | 1700000000 | GET | /a\nbob | 1700000001 | POST | /b\n",
		"nanoseconds first":         strings.NewReplacer(",", " ", "Z", ".000000000Z").Replace(plain),
		"a request line as the URL": "time,user,URL\n1700000000,zoë,GET /a HTTP/1.1\n1700000001,bob,POST /b\n",
		"a path and a request line": "time,user,path,request\n1700000000,zoë,/a,GET /a HTTP/1.1\n1700000001,bob,/b,POST /b HTTP/1.1\n",
		"a path as the request":     "time,user,verb,request\n1700000000,zoë,GET,/a\n1700000001,bob,POST,/b HTTP/1.1\n",
		"an empty path beside it":   `{"ts":1700000000,"user":"zoë","to":{"uri":""},"method":"GET","path":"/a"}` + "\n" + `{"ts":1700000001,"user":"bob","method":"POST","path":"/b"}`,
		"other paths and methods":   `{"auth":{"method":"jwt"},"to":{"uri":"/x"},"ts":1700000000,"user":"zoë","method":"GET","path":"/a"}` + "\n" + `{"file":{"path":"/x"},"ts":1700000001,"user":"bob","req":{"method":"POST","url":"/b"}}`,
		"JSON array on one line":    `[{"ts":1700000000,"user":"zoë","request":"GET /a","note":"\\\"}],{\\"},{"ts":1700000001,"user":"bob","request":"POST /b","tags":[{}]}]`,
		"JSON objects, indented":    "{\r\n \"ts\": 1700000000, \"user\": \"zoë\",\r\n \"request\": \"GET /a\"\r\n}\r\n" + `{"ts":1700000001,"user":"bob","request":"POST /b"}`,
		"gzip":                      gzipped(t, head+first) + gzipped(t, second),
		"title, empty rows":         "Requests by user and date,,,\n\n" + head + ",,,\n" + first + "\n" + second,
		"two files, joined":         head + first + "\ufeff" + head + second,
		"other names":               "Timestamp,User ID,HTTP Method,URL,\n" + first + second,
		"date and time":             "date," + strings.ReplaceAll(plain, "4T2", "4,2"),
		"quotes":                    "note," + head + "\"two\nlines, \"\"quoted\"\"\"," + first + `5" disk,` + second,
		"JSON Lines, nested":        `{"ts":1700000000,"user":{"id":"zo\u00eb"},"request":{"method":"GET","uri":"/a"}}` + "\n" + `{"request":{"uri":"/b","method":"POST"},"user":{"id":"bob"},"ts":1.700000001e9}`,
	} {
		t.Run(name, func(t *testing.T) {
			requests, summary, err := readAll(log, Options{})
			require.NoError(t, err)
			assert.Equal(t, []string{"1700000000000000 zoë GET /a", "1700000001000000 bob POST /b"}, requests)
			assert.Zero(t, summary.Unreadable)
		})
	}
}

func TestCombinedLogs(t *testing.T) {
	const end = ` [14/Nov/2023:23:13:20 +0100] "GET /a?q=\"x\" HTTP/1.1" 200 5`
	for _, c := range []struct {
		line    string
		options Options
		want    string
	}{
		{"192.0.2.1 - -" + end, Options{}, "@192.0.2.1"},
		{"192.0.2.1 - ann" + end + ` "-" "a; b, c"`, Options{}, "@192.0.2.1"},
		{"host.example - -" + end, Options{}, "@host.example"},
		{"www.example:443 192.0.2.1 - -" + end, Options{}, "@192.0.2.1"},
		{"2001:db8:1:2::7 - -" + end, Options{}, "@2001:db8:1:2::/64"},
		{"::ffff:192.0.2.1 - -" + end, Options{}, "@192.0.2.1"},
		{`192.0.2.1 - ann [b] \x22c` + end, Options{Subject: "user"}, `ann [b] "c`},
		{"192.0.2.1 - -" + end, Options{Subject: "user"}, "@192.0.2.1"},
		{`"www.example" 192.0.2.1 - -` + end, Options{}, "@192.0.2.1"},
		{"198.51.100.9, 192.0.2.1 - -" + end, Options{}, "@192.0.2.1"},
		{`"192.0.2.1" 10.0.0.1 - -` + end, Options{}, "@192.0.2.1"},
		{`"-" 192.0.2.1 - -` + end, Options{}, "@192.0.2.1"},
		{`"198.51.100.9" 192.0.2.1 - -` + end, Options{Address: "address"}, "@192.0.2.1"},
		{"10.0.0.1 - -" + end + ` "-" "curl" "198.51.100.9, 192.0.2.1"`, Options{Address: "forwarded_for"}, "@192.0.2.1"},
	} {
		c.options.TrustedProxies = trustNone
		requests, _, err := readAll(c.line, c.options)
		require.NoError(t, err, c.line)
		assert.Equal(t, []string{"1700000000000000 " + c.want + ` GET /a?q="x"`}, requests, c.line)
	}
}

func TestBytesThatAreNotUTF8KeepSubjectsApart(t *testing.T) {
	requests, _, err := readAll("time,user\n1700000000,zo\xeb\n1700000000,zo\xe9\n", Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"1700000000000000 zo\xeb", "1700000000000000 zo\xe9"}, requests)
}

func TestTimes(t *testing.T) {
	const moment = 1_700_000_000 * algorithms.Second
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for _, c := range []struct {
		text    string
		options Options
		want    algorithms.Micros
	}{
		{"1700000000.000001", Options{}, moment + 1},
		{"1700000000,5", Options{}, moment + 500_000},
		{"1700000000001", Options{}, moment + 1000},
		{"1700000000000001", Options{}, moment + 1},
		{"1700000000000001999", Options{}, moment + 1},
		{"1.7e+09", Options{}, moment},
		{"12.5", Options{TimeFormat: "ms"}, 12_500},
		{"20231114221320", Options{}, moment},
		{"2023-11-14t22:13:20.25z", Options{}, moment + 250_000},
		{"2023-11-14 22:13:20,25", Options{}, moment + 250_000},
		{"2023-11-14 17:13:20-05", Options{}, moment},
		{"2023-11-14 23:13:20 +0100 CET", Options{}, moment},
		{"2023-11-14 23:13:20", Options{Zone: berlin}, moment},
		{"Tue, 14 Nov 2023 22:13:20 GMT", Options{Zone: berlin}, moment},
		{"[14/Nov/2023:22:13:20 +0000]", Options{}, moment},
		{"20231114T231320+0100", Options{}, moment},
		{"Tue Nov 14 22:13:20 2023", Options{}, moment},
		{"Nov 14, 2023 @ 22:13:20.000", Options{}, moment},
		{"14.11.2023 22:13:20", Options{}, moment},
		{"14/11/2023 22:13:20", Options{}, moment},
		{"11/14/2023 10:13:20 pm", Options{}, moment},
		{"11/12/2023 22:13:20", Options{TimeFormat: "mdy"}, moment - 2*algorithms.Day},
		{"12/11/23 22:13", Options{TimeFormat: "dmy"}, moment - 2*algorithms.Day - 20*algorithms.Second},
	} {
		got, err := newTimeParser(c.options).parse(c.text)
		require.NoError(t, err, c.text)
		assert.Equal(t, c.want, got, c.text)
	}
}

func TestAnHourThatTheClocksRepeatIsUnreadable(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	_, summary, err := readAll("time,user\n2023-10-29 01:59:59,a\n2023-10-29 02:30:00,a\n2023-10-29 03:00:00,a\n", Options{Zone: berlin})
	require.NoError(t, err)
	assert.Equal(t, []Skip{{3, "the time '2023-10-29 02:30:00' came twice in Europe/Berlin, when the clocks went back"}}, summary.Unreadable.First)
}

func TestTheFirstClearDateSettlesTheOrder(t *testing.T) {
	requests, summary, err := readAll("time,user\n11/14/2023 22:13:20,a\n12/01/2023 22:13:20,a\n14/12/2023 22:13:20,a\n", Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"1700000000000000 a", "1701468800000000 a"}, requests)
	assert.EqualValues(t, 1, summary.Unreadable.Count)
}

func TestRefusalsNameTheCause(t *testing.T) {
	const head = "time,user\n"
	for _, c := range []struct {
		log     string
		options Options
		want    string
	}{
		{" \n", Options{}, "empty"},
		{head, Options{}, "no requests"},
		{"hello\x1b[2J", Options{}, `line 1 is 'hello\x1b[2J'`},
		{"PK\x03\x04....", Options{}, "save it as CSV"},
		{"2023-11-14T22:13:20Z stderr F hello", Options{LogFormat: "[$time] $ip"}, "only other lines: line 1 is 'hello'"},
		{"[ ]\n", Options{}, "empty"},
		{utf16(t, head+"1700000000,a\n", unicode.BigEndian, unicode.IgnoreBOM), Options{}, "UTF-16 with a byte order mark"},
		{`{"time":1700000000,"who":"a"}`, Options{}, `; line 1 is '{"time":1700000000,"who":"a"}'`},
		{head, Options{Path: "url"}, "--path: the log's first lines have no field 'url'"},
		{head + "1700000000,-\n", Options{}, "In full, line 2 is '1700000000,-'\nName the right fields"},
		{gzipped(t, head+"1700000000,a\n")[:30], Options{}, "cut short"},
		{"1700000000,a\n", Options{}, "no header"},
		{"when,who\n", Options{}, "--time and --subject from 'when', 'who'"},
		{"time,ts,user\n", Options{}, "any of 'time', 'ts': choose with --time"},
		{"time,user,ip\n", Options{}, "any of 'user', 'ip': choose with --subject"},
		{"time,user,ip,client_ip\n", Options{Subject: "user"}, "choose with --address"},
		{"time,user,user\n", Options{}, "two fields named 'user'"},
		{head, Options{Subject: "usr"}, "no field 'usr', only 'time', 'user'"},
		{`{"time":1700000000,"who":"a"}`, Options{}, "choose it with --subject"},
		{head + "01/02/2024 10:00:00,a\n", Options{}, "line 2: the date in '01/02/2024 10:00:00' is ambiguous: give --time-format"},
		{head + "01/01/2024 10:00:00,a\n02/01/2024 10:00:00,a\n", Options{}, "line 3: the date"},
		{head + "24/01/15 10:00:00,a\n", Options{}, "--time-format"},
		{head + "2024-01-02 10:00:00,a\n2024-01-02T10:00:00Z,a\n", Options{}, "--zone"},
		{head + "2024-01-02 10:00:00 CST,a\n", Options{}, "invalid time"},
		{head + "2024-01-02,a\n", Options{}, "a time of day"},
		{head + "0001-01-01T00:00:00Z,a\n", Options{}, "between 1970 and 2200"},
		{head + "45720.375,a\n", Options{}, "no recent Unix time"},
		{head + "1.7E+09,a\n", Options{}, "a spreadsheet has rounded it"},
		{head + "1700000000,1.23457E+11\n", Options{}, "a spreadsheet has rounded it"},
		{"time,user,n\n1700000000,a,1.200\n", Options{Cost: "n"}, "the cost '1.200' is ambiguous"},
		{head + strings.Repeat("x,a\n", 2*maxLeadingBadLines), Options{}, "1000 of 1000 lines are unreadable"},
	} {
		_, _, err := readAll(c.log, c.options)
		assert.ErrorContains(t, err, c.want, c.log)
	}
}

func TestUnreadableLinesAreCountedAndSpoilNoOthers(t *testing.T) {
	const good = "1700000000,a\n"
	log := "time,user\n1700000000,\"two\nlines\"\n"
	for _, bad := range []string{`1700000000,"a`, "1700000000,a,b", "1700000000,-", strings.Repeat("x", 3*maxLine), "1700000000," + strings.Repeat("x", 4097), "soon,a"} {
		log += bad + "\n" + good
	}
	requests, summary, err := readAll(log, Options{})
	require.NoError(t, err)
	assert.Len(t, requests, 7)
	assert.Equal(t, Skipped{Count: 6, First: []Skip{
		{4, `its quotes do not match: '1700000000,"a'`},
		{6, "the header has 2 fields, but this has 3: '1700000000,a,b'"},
		{8, errNoSubject.Error()}, {10, errLongLine.Error()}, {12, errLongSubject.Error()},
	}}, summary.Unreadable)
}

func FuzzReader(f *testing.F) {
	f.Add("time;user\n1.7e9;\"a\nb\"\n01/13/2024 1:00 PM;c", "")
	f.Add(`{"ts":1700000000,"request":{"remote_ip":"::1"}}`, "")
	f.Add(`192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET / HTTP/1.1" 200 5 "-" "a"`, "")
	f.Add("#Fields: date time c-ip\n2023-11-14 22:13:20 ::1\n#Fields: c-ip\n::1", "")
	f.Add("2023-11-14T22:13:20Z stdout P [{\"ts\":1700000000,\n2023-11-14T22:13:20Z stdout F \"ip\":\"::1\"}]", "")
	f.Add(`::1:80 1700000000 "a\"" h/p-`, `$remote_addr:$remote_port $msec "$http_a" $host$uri$is_args$args`)
	f.Add(`::1 2023-11-14 22:13:20.5 GET / HTTP/1.1`, `%h %{%F %T}t.%{msec_frac}t %r`)
	f.Fuzz(func(t *testing.T, log, logFormat string) {
		requests, summary, err := readAll(log, Options{LogFormat: logFormat})
		if err != nil {
			assert.NotContains(t, err.Error(), "\x1b")
		} else {
			assert.GreaterOrEqual(t, int64(len(requests)), max(1, summary.Unreadable.Count))
		}
	})
}
