package requestlog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleFormats are the files in testdata, which all log the same twelve requests.
var sampleFormats = map[string]string{
	"array.json": "JSON Lines", "aws-alb.log": "AWS ALB", "aws-classic-elb.log": "AWS Classic ELB", "caddy.jsonl": "Caddy",
	"cloudflare-logpush.jsonl": "Cloudflare", "cloudfront.log": "CloudFront", "compose-nginx.log": "combined", "cri-nginx.log": "combined",
	"docker-json-file.log": "combined", "envoy-default.log": "Envoy", "export.csv": "CSV", "haproxy.log": "HAProxy", "iis.log": "W3C",
	"istio.jsonl": "Istio or Envoy", "istio.log": "Istio", "nginx-forwarded.log": "X-Forwarded-For and combined",
	"nginx-forwarded-quoted.log": `"X-Forwarded-For" and combined`, "traefik.jsonl": "Traefik", "kong.jsonl": "Kong",
}

func sample(t *testing.T, name string) string {
	log, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return strings.ReplaceAll(string(log), "\r", "")
}

// detail is what only some formats log: the fraction of a second, and the host in a URL.
var detail = regexp.MustCompile(`(125000|000000) |https?://[^/]+`)

func assertReadsAsTheSample(t *testing.T, log string, options Options) Summary {
	t.Helper()
	want, _, err := readAll(sample(t, "export.csv"), Options{})
	require.NoError(t, err)
	require.Len(t, want, 12)
	got, summary, err := readAll(log, options)
	require.NoError(t, err)
	assert.Equal(t, detail.ReplaceAllString(strings.Join(want, "\n"), ""), detail.ReplaceAllString(strings.Join(got, "\n"), ""))
	assert.Zero(t, summary.Unreadable)
	return summary
}

func TestEveryKnownFormatHasASampleThatNeedsNoFlag(t *testing.T) {
	var read []string
	for file, format := range sampleFormats {
		t.Run(file, func(t *testing.T) {
			summary := assertReadsAsTheSample(t, sample(t, file), Options{})
			assert.Equal(t, format, summary.Format)
			assert.Equal(t, format == "CSV" || format == "HAProxy", summary.AssumedUTC)
			assert.Empty(t, summary.Warnings)
		})
		read = append(read, format)
	}
	for _, d := range slices.Concat(textFormats, namedFormats) {
		assert.Contains(t, read, d.name)
	}
}

func eachLine(log string, change func(line string) string) string {
	var changed strings.Builder
	for line := range strings.Lines(log) {
		changed.WriteString(change(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return changed.String()
}

func inDocker(stream, text string) string {
	line, _ := json.Marshal(map[string]string{"log": text, "stream": stream, "time": "2025-03-04T09:00:00.5Z"})
	return string(line)
}

func TestAWrapperMayHoldAnyFormat(t *testing.T) {
	before := func(prefix string) func(string) string { return func(line string) string { return prefix + line } }
	cases := []struct {
		names []string
		wrap  func(string) string
	}{
		{[]string{"Docker's json-file"}, func(line string) string { return inDocker("stdout", line+"\n") }},
		{[]string{"CRI"}, before("2025-03-04T10:00:00.5+01:00 stderr F ")},
		{[]string{"CRI"}, func(line string) string {
			return fmt.Sprintf("2025-03-04T09:00:00Z stdout P %s\n2025-03-04T09:00:00Z stdout F %s", line[:len(line)/2], line[len(line)/2:])
		}},
		{[]string{"Compose's prefix"}, before("shop_web_1  | ")},
		{[]string{"Compose's prefix"}, before("3d_web.1.x7k2@node-1    | ")},
		{[]string{"Compose's prefix", "timestamps"}, before("\x1b[36mweb  | \x1b[0m2025-03-04T09:00:00.500000000Z ")},
		{[]string{"kubectl's prefix"}, before("[pod/web-7d4b9-x2x/nginx] ")},
		{[]string{"syslog"}, before("2025-03-04T09:00:00.500000+00:00 lb1 web[7]: ")},
		{[]string{"syslog"}, before("<134>1 2025-03-04T09:00:00.500000+00:00 - web 7 - - ")},
	}
	for _, c := range cases {
		for file, format := range sampleFormats {
			t.Run(fmt.Sprint(file, c.names), func(t *testing.T) {
				summary := assertReadsAsTheSample(t, eachLine(sample(t, file), c.wrap), Options{})
				assert.Equal(t, format, summary.Format)
				assert.Equal(t, c.names, summary.Wrappers[:len(c.names)])
			})
		}
	}
}

func TestDividedLinesAreJoinedWithinTheirStream(t *testing.T) {
	long := `{"ts":1700000000,"pad":"` + strings.Repeat("x", dockerPartSize) + `","user":"ann"}` + "\n"
	log := []string{inDocker("stdout", long[:dockerPartSize]), inDocker("stderr", "starting\n"), inDocker("stdout", long[dockerPartSize:])}
	log = append(log, slices.Repeat(log[:1], 1+maxLine/dockerPartSize)...)
	log = append(log, inDocker("stdout", "\n"), inDocker("stdout", `{"ts":1700000001,"user":"bob"}`))

	requests, summary, err := readAll(strings.Join(log, "\n"), Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"1700000000000000 ann", "1700000001000000 bob"}, requests)
	assert.Equal(t, []Skip{{4, errLongLine.Error()}}, summary.Unreadable.First)
	assert.EqualValues(t, 1, summary.NotRequests)
}

func TestABadElementOfAnArraySpoilsNoOther(t *testing.T) {
	const good = `{"ts":1700000000,"user":"a"}`
	log := "[" + strings.Join([]string{good, "null", good, `{"pad":"` + strings.Repeat("x", maxLine) + `"}`, good, good[:9]}, ",\n")
	requests, summary, err := readAll(log, Options{})
	require.NoError(t, err)
	assert.Len(t, requests, 3)
	assert.Equal(t, []Skip{
		{2, "expected a JSON object, not 'null,'"}, {4, errLongLine.Error()}, {6, `expected a JSON object, not '{"ts":170'`},
	}, summary.Unreadable.First)
}

func TestFlagsThatNameAnAddressGiveClientsAndNotConnections(t *testing.T) {
	traefik := sample(t, "traefik.jsonl")
	withServiceURL := regexp.MustCompile(`"ServiceURL":\{[^}]*\}`).ReplaceAllString(traefik, `"ServiceURL":"http://192.0.2.200:80"`)
	for _, log := range []string{traefik, withServiceURL} {
		for _, options := range []Options{{}, {Address: "ClientHost"}, {Subject: "ClientHost"}, {Subject: "ClientUsername", Address: "ClientHost"}} {
			assertReadsAsTheSample(t, log, options)
		}
	}
	istio := sample(t, "istio.jsonl")
	assertReadsAsTheSample(t, istio, Options{Subject: "downstream_remote_address"})

	unknown := strings.NewReplacer("downstream_remote_address", "peer", `"method"`, `"how"`, `"path"`, `"what"`).Replace(istio)
	assertReadsAsTheSample(t, unknown, Options{Subject: "peer", Method: "how", Path: "what"})
	assertReadsAsTheSample(t, strings.NewReplacer("[", "", "]", "").Replace(unknown), Options{Address: "peer", Method: "how", Path: "what"})
}

func TestWhatFormatsAllowBeyondTheirSamples(t *testing.T) {
	const (
		caddy    = `{"ts":1700000000,"logger":"http.log.%s","request":{"remote_ip":"192.0.2.1","proto":"HTTP/1.1","method":"GET","uri":"/a"},"user_id":"ann"}` + "\n"
		istio    = `{"start_time":"2023-11-14T22:13:20Z","downstream_remote_address":"192.0.2.1:0",%s}` + "\n"
		envoy    = `[2023-11-14T22:13:20.000Z] "%s" 0 UF,URX 0 0 1 - "198.51.100.9,192.0.2.1" "a "b" c" "id" "host" "-"` + "\n"
		haproxy  = `::ffff:192.0.2.1:80 [14/Nov/2023:22:13:20.000] web~ web/<NOSRV> 0/-1/-1/-1/+0 200 +49 - - LR-- 1/1/0/0/0 0/0 `
		alb      = `h2 2023-11-14T22:13:%s.000000Z app/a/1 192.0.2.1:80 - -1 -1 -1 503 - 1 1 "GET /a HTTP/2.0" "a \"b\"" - - - "Root=1"`
		combined = `192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1" 200 5`
		want     = "1700000000000000 @192.0.2.1 GET /a"
	)
	for name, c := range map[string]struct {
		log     string
		options Options
		want    []string
		others  int64
	}{
		"Caddy's errors and start": {log: `{"ts":1700000000,"msg":"serving"}` + "\n" + fmt.Sprintf(caddy+caddy, "error.log0", "access.log0"), others: 2},
		"Istio's TCP":              {log: fmt.Sprintf(istio+istio, `"method":null`, `"method":"GET","path":"/a"`), others: 1},
		"a subject added to Istio": {log: fmt.Sprintf(istio, `"method":"GET","path":"/a","user":"ann"`), want: []string{"1700000000000000 ann GET /a"}},
		"Envoy's TCP, bare quotes": {log: fmt.Sprintf(envoy+envoy, "- - -", "GET /a HTTP/2"), options: Options{TrustedProxies: trustNone}, others: 1},
		"HAProxy's captures":       {log: haproxy + `{a b|#22} {c} "GET /a HTTP/1.1" 0/0/0/0/0 host/TLSv1.3/AES`},
		"HAProxy's escapes, cut":   {log: haproxy + `"GET /a#22%20`, want: []string{want + `"%20`}},
		"HAProxy behind a proxy": {
			log:     strings.Replace(haproxy, "192.0.2.1", "10.0.0.1", 1) + `{198.51.100.9, 192.0.2.1} "GET /a HTTP/1.1"`,
			options: Options{Address: "captured_headers", TrustedProxies: trustNone},
		},
		"ALB's time of arrival": {log: fmt.Sprintf(alb, "59") + ` "-" "-" 0 2023-11-14T22:13:20.000000Z "forward" "-" "-" "new"`},
		"ALB's first fields":    {log: fmt.Sprintf(alb, "20")},
		"Cloudflare as CSV":     {log: "ClientIP,ClientRequestMethod,ClientRequestPath,EdgeStartTimestamp\n192.0.2.1,GET,/a,2023-11-14T22:13:20Z"},
		"CloudFront as JSON": {
			log:  `{"date":"2023-11-14","time":"22:13:20","x-edge-location":"AMS1","cs(Host)":"h","c-ip":"192.0.2.1","cs-method":"GET","cs-uri-stem":"/a%2520"}`,
			want: []string{want + "%20"},
		},
		"W3C's fields change": {
			log: "#Fields: date time c-ip cs-method cs-uri-stem\n2023-11-14 22:13:20 192.0.2.1 GET /a\n" +
				"#Fields: cs-uri-stem cs(User-Agent) cs-method c-ip date time\n/a \"a b\" GET 192.0.2.1 2023-11-14 22:13:20\n",
			want: []string{want, want},
		},
		"IIS behind a proxy": {
			log:     "#Fields: date time c-ip cs-method cs-uri-stem X-Forwarded-For\n2023-11-14 22:13:20 10.0.0.1 GET /a 198.51.100.9,+192.0.2.1:5000\n",
			options: Options{Address: "X-Forwarded-For", TrustedProxies: trustNone},
		},
		"Traefik with few fields kept": {log: `{"ClientHost":"192.0.2.1","RequestMethod":"GET","RequestPath":"/a","time":"2023-11-14T22:13:20Z"}`},
		"Compose's other services":     {log: strings.Repeat("db-1  | checkpoint complete\n", 3) + "web-1 | " + combined, others: 3},
		"more JSON on standard error":  {log: strings.Repeat(inDocker("stderr", `{"msg":"slow"}`)+"\n", 3) + inDocker("stdout", combined), others: 3},
		"a collector's own fields":     {log: `{"log":"x","stream":"stdout","time":1700000000,"ip":"192.0.2.1","request":"GET /a"}`},
	} {
		t.Run(name, func(t *testing.T) {
			requests, summary, err := readAll(c.log, c.options)
			require.NoError(t, err)
			if c.want == nil {
				c.want = []string{want}
			}
			assert.Equal(t, c.want, requests)
			assert.Equal(t, c.others, summary.NotRequests)
			assert.Zero(t, summary.Unreadable)
		})
	}
}

func TestOfTwoAddressesTheClientIsNotThePrivateOne(t *testing.T) {
	oneHop := strings.ReplaceAll(sample(t, "nginx-forwarded.log"), "192.168.1.9, ", "")
	assertReadsAsTheSample(t, oneHop, Options{})
	hostFirst := regexp.MustCompile(`(?m)^(\S+) (\S+)`).ReplaceAllString(oneHop, "$2 $1")
	assert.Equal(t, combinedName, assertReadsAsTheSample(t, hostFirst, Options{}).Format)
}

func TestHostsThatOutnumberTheClientsAreNoClients(t *testing.T) {
	const rest = ` 192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1" 200 5` + "\n"
	requests, _, err := readAll("shop.example"+rest+"198.51.100.1"+rest+"198.51.100.2"+rest, Options{})
	require.NoError(t, err)
	assert.Equal(t, slices.Repeat([]string{"1700000000000000 @192.0.2.1 GET /a"}, 3), requests)
}

func TestAnUnknownPrefixIsNoClient(t *testing.T) {
	_, _, err := readAll(`<web> | 192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1" 200 5`, Options{})
	assert.ErrorContains(t, err, "no known format")
}

func TestABadLineOfAServiceThatLogsRequestsIsUnreadable(t *testing.T) {
	_, summary, err := readAll(`web-1 | 192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1" 200 5`+"\nweb-2 | 192.0.2.1 - - [14/No", Options{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, summary.Unreadable.Count)
}

func TestAnUnknownLogIsShownAndNotTakenForCSV(t *testing.T) {
	line := `2025-03-04 09:00:00 203.0.113.7 GET /items Mozilla/5.0 (X11; Linux x86_64) Demo/1.0 (KHTML, like Gecko) ` + strings.Repeat("w", 200)
	_, _, err := readAll(line+"\n"+line+"\n", Options{})
	assert.ErrorContains(t, err, "line 1 is '"+line+"'")
	assert.ErrorContains(t, err, "--log-format")
	assert.NotContains(t, err.Error(), "choose")
}
