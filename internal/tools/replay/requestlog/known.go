package requestlog

const (
	combinedName       = "combined"
	forwardedFirstName = "X-Forwarded-For and combined"

	combinedStart = `$address $ident $user [$time] "$request" `
	combinedEnd   = `$status $size "$referer" "$agent"`

	loadBalancerStart = `$time $elb $address:$port $target $request_processing_time $target_processing_time $response_processing_time ` +
		`$status $target_status $received_bytes $sent_bytes "$request" `

	envoyStart = `[$time] "$method $path $protocol" $status $flags `
	envoyEnd   = `$bytes_received $bytes_sent $duration $upstream_service_time "$forwarded_for" "$agent" "$request_id" "$authority" "$upstream_host"`
)

// textFormats are known by how their lines are laid out. Each has a sample in testdata.
var textFormats = []declaration{
	// It has so many variants that it has a syntax of its own, in place of a layout.
	{name: combinedName, address: "address", unescape: unescapeBackslashes},
	{
		name: `"X-Forwarded-For" and combined`, layout: `"$forwarded_for" ` + combinedStart, optional: combinedEnd,
		address: "forwarded_for address", unescape: unescapeBackslashes,
	},
	{
		name: forwardedFirstName, layout: `$forwarded_for ` + combinedStart, optional: combinedEnd,
		address: "forwarded_for address", unescape: unescapeBackslashes,
	},
	{
		name: "AWS ALB", layout: `$type ` + loadBalancerStart,
		optional: `"$agent" $ssl_cipher $ssl_protocol $target_group_arn "$trace_id" "$domain_name" "$chosen_cert_arn" $matched_rule_priority $request_creation_time `,
		// Its first time is that of the response.
		time: "request_creation_time time", address: "address", unescape: unescapeBackslashes,
	},
	{name: "AWS Classic ELB", layout: loadBalancerStart, optional: `"$agent"`, address: "address", unescape: unescapeBackslashes},
	{
		name: "HAProxy",
		layout: `$address:$port [$time] $frontend $backend $timers $status $size $request_cookie $response_cookie ` +
			`$termination_state $connections $queues $captured_headers"`,
		optional: `$request"`, // syslog cuts a long one short
		address:  "address", unescape: unescapeHAProxy,
	},
	{
		name: "Istio",
		layout: envoyStart + `$details $termination_details "$failure_reason" ` + envoyEnd +
			` $upstream_cluster $upstream_local_address $downstream_local_address $downstream_remote_address`,
		address: "downstream_remote_address", requestField: "method",
	},
	{name: "Envoy", layout: envoyStart + envoyEnd, address: "forwarded_for", requestField: "method"},
}

// namedFormats are known by the names of their fields, in JSON, CSV or after #Fields. Each
// has a sample in testdata.
var namedFormats = []declaration{
	{
		name: "Caddy", marks: "logger request.proto request.remote_port resp_headers.Server",
		time: "ts", address: "request.client_ip request.remote_ip request.remote_addr", method: "request.method", path: "request.uri",
		// Its log of errors repeats the requests that failed.
		requestField: "logger", requestPrefix: "http.log.access",
	},
	{
		name: "Traefik", marks: "ClientHost ClientAddr StartUTC StartLocal RouterName entryPointName RequestPath",
		time: "StartUTC StartLocal time", address: "ClientHost ClientAddr", method: "RequestMethod", path: "RequestPath",
		requestField: "RequestMethod",
	},
	{
		// Envoy has already taken this address from X-Forwarded-For, as far as it trusts that.
		name: "Istio or Envoy", marks: "start_time downstream_remote_address upstream_host response_flags",
		time: "start_time", address: "downstream_remote_address", method: "method", path: "path x-envoy-origin-path",
		requestField: "method", // a TCP connection has none
	},
	{
		// Its other times are those at which a route or a service was made, and its other paths the upstream's.
		name: "Kong", marks: "started_at upstream_uri latencies.kong tries route.created_at",
		time: "started_at", address: "client_ip", method: "request.method", path: "request.uri request.url",
	},
	{
		name: "Cloudflare", marks: "EdgeStartTimestamp EdgeEndTimestamp RayID ClientRequestURI ClientRequestPath ClientRequestMethod ClientRequestHost",
		time: "EdgeStartTimestamp EdgeEndTimestamp", address: "ClientIP", method: "ClientRequestMethod", path: "ClientRequestURI ClientRequestPath",
	},
	{
		name: "CloudFront", marks: "x-edge-location x-edge-request-id x-edge-result-type x-host-header cs(Host) timestamp(ms)",
		time: "timestamp(ms) time timestamp", address: "c-ip", method: "cs-method", path: "cs-uri-stem",
		isUTC: true, unescape: unescapePercents,
	},
	{
		name: "W3C", marks: "c-ip date time date-utc time-utc date-local time-local cs-method cs-uri-stem cs-uri",
		time: "time time-utc time-local", address: "c-ip", method: "cs-method", path: "cs-uri-stem cs-uri", isUTC: true,
	},
}

// declarationOf returns the known format that has these fields.
func declarationOf(fields []string) (declaration, bool) {
	for _, d := range namedFormats {
		if len(spelt(fields, d.marks)) >= 2 && spelt(fields, d.address) != nil {
			return d, true
		}
	}
	return declaration{}, false
}
