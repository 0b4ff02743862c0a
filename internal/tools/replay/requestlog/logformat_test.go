package requestlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAServersOwnFormat(t *testing.T) {
	const client = "@192.0.2.1 GET /a"
	for _, c := range []struct{ format, line, subject, want string }{
		{`$time_local $request $remote_addr`, `14/Nov/2023:22:13:20 +0000 GET /a HTTP/1.1 192.0.2.1`, "", client},
		{`$upstream_addr ${msec}s $remote_addr "$request"`, `10.0.0.1:80, 10.0.0.2:80 : 10.0.0.3:80 1700000000.000s 192.0.2.1 "GET /a HTTP/1.1"`, "", client},
		{`$host | $msec | $remote_addr | $request`, `shop | 1700000000.000 | 192.0.2.1 | GET /a HTTP/1.1`, "", client},
		{`$host | $msec | $remote_addr | $request`, `web-1 | shop | 1700000000.000 | 192.0.2.1 | GET /a HTTP/1.1`, "", client},
		{`$msec $http_x_forwarded_for $remote_addr $request`, `1700000000.000 198.51.100.9, 192.0.2.1 10.0.0.1 GET /a HTTP/1.1`, "", client},
		{`$msec $remote_addr $http_x_forwarded_for $request`, `1700000000.000 192.0.2.1 198.51.100.9 GET /a HTTP/1.1`, "", client},
		{`$remote_addr $remote_user [$time_local] "$request"`, `192.0.2.1 ann b [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1"`, "", client},
		{`$remote_addr:$remote_port\t$msec`, "2001:db8::1:8080\t1700000000.000", "", "@2001:db8::/64"},
		{`at=$time_iso8601 who=$tenant`, `at=2023-11-14T22:13:20+00:00 who=acme and=more`, "", "acme"},
		{
			"log_format own escape=json '$time_iso8601 $remote_addr $request_method ' # it's long\n" + `  '$scheme://$host$uri$is_args$args key="$http_x_api_key"';`,
			`2023-11-14T22:13:20+00:00 192.0.2.1 GET http://shop/a- key="k \"1\""`, "http_x_api_key", `k "1" GET /a`,
		},
		{`'$msec $remote_addr ' '$request_method $uri$is_args$args'`, `1700000000.000 192.0.2.1 GET /a?b-`, "", client + "?b-"},
		{`%v:%p %h %l %u %t \"%r\" %>s %O`, `shop:80 192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1" 200 5`, "", client},
		{`"%h %t \"%r\""`, `192.0.2.1 [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1"`, "", client},
		{`"$remote_addr" $msec "$request"`, `"192.0.2.1" 1700000000.000 "GET /a HTTP/1.1"`, "", client},
		{`log_format own $msec|$remote_addr;`, `1700000000.000|192.0.2.1`, "", "@192.0.2.1"},
		{`$msec $remote_addr`, `1700000000.000 unix:`, "", "@unix:"},
		{`$time $ip $method $path`, `2023-11-14T22:13:20.000000000Z 192.0.2.1 GET /a 200`, "", client},
		{`$time $ip $method $path`, `2025-03-04T09:00:00.500000000Z 2023-11-14T22:13:20Z 192.0.2.1 GET /a`, "", client},
		{`$time $level: $ip $method $path`, `2023-11-14T22:13:20Z INFO: 192.0.2.1 GET /a`, "", client},
		{`%{c}a %a %{begin:usec}t %m %U%q 100%%`, `10.0.0.1 192.0.2.1 1700000000000000 GET /a 100%`, "", client},
		{
			`LogFormat "%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t %h \"%r\" %!200,304{Referer}i %{X-Api-Key}i" own`,
			`14/Nov/2023 23:13:20.000 +0100 192.0.2.1 "GET /a HTTP/1.1" - k1`, "http_x_api_key", "k1 GET /a",
		},
	} {
		requests, _, err := readAll(c.line, Options{LogFormat: c.format, Subject: c.subject, TrustedProxies: trustNone})
		require.NoError(t, err, c.format)
		assert.Equal(t, []string{"1700000000000000 " + c.want}, requests, c.format)
	}
}

func TestAGivenFormatMayBeInsideAWrapper(t *testing.T) {
	for _, file := range []string{"compose-nginx.log", "cri-nginx.log", "docker-json-file.log"} {
		assertReadsAsTheSample(t, sample(t, file), Options{LogFormat: `%h %l %u %t "%r" %>s %b`})
	}
}

func TestAFormatThatDoesNotFitIsRefused(t *testing.T) {
	const line = `"198.51.100.9" 192.0.2.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a HTTP/1.1"`
	for format, want := range map[string]string{
		` -  [] ""`:              "single quotes",
		`$msec$remote_addr`:      "nothing separates 'msec' from 'remote_addr'",
		`$remote_addr "$status"`: "found no time",
		`$remote_addr - $remote_user [$time_local]`: `expected 'remote_addr' and then ' - ', not '"198.51.100.9" 192.0.2.1`,
		`$a $b $c $d [$time_local] $remote_addr`:    `expected an address as 'remote_addr', not '"GET'`,
		`[$time_local] $remote_addr`:                "expected '[' at the start",
	} {
		_, _, err := readAll(line, Options{LogFormat: format})
		assert.ErrorContains(t, err, want, format)
	}
}
