package requestlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// vocabulary is the usual names of one part of a request, as plainName writes them.
type vocabulary struct {
	names []string
	// parents are the objects in which a field of such a name is about the request. In any
	// other it is about something else, as route.created_at and upstream.address are.
	parents []string
}

var (
	// Beside the request itself, these are where loggers put a whole record, as Elasticsearch does in _source.
	requestParents = strings.Fields(`req request httprequest http url event access accesslog source
		fields attributes properties data payload jsonpayload json message msg record context ctx extra meta metadata`)
	clientParents = slices.Concat(requestParents, strings.Fields(`headers header requestheaders reqheaders
		client src remote peer conn connection auth identity user caller actor consumer`))

	timeNames = vocabulary{strings.Fields(`time timestamp ts datetime date timelocal timeiso8601 msec epoch unixtime
		timems timestampms timeutc timestamputc eventtime starttime startedat requestedat createdat`), requestParents}
	subjectNames = vocabulary{strings.Fields(`subject user userid username remoteuser apikey key client clientid
		account accountid customer customerid tenant tenantid`), clientParents}
	addressNames = vocabulary{strings.Fields(`address ip ipaddress addr remoteaddr remoteaddress remoteip
		clientip clientaddr clientaddress sourceip srcip`), clientParents}
	clientNames = vocabulary{slices.Concat(subjectNames.names, addressNames.names), clientParents}

	// Where a log has several of these they agree, so the first that a line fills in will do.
	methodNames = vocabulary{strings.Fields("method requestmethod httpmethod verb"), requestParents}
	pathNames   = vocabulary{
		append(strings.Fields("requesturi uri requestpath urlpath path url requesturl endpoint"), requestLineNames.names...),
		requestParents,
	}
	requestLineNames = vocabulary{strings.Fields("request requestline"), requestParents}

	// forwardedNames are those of the headers in which a proxy names its client.
	forwardedNames = vocabulary{asLogged(`forwardedfor xforwardedfor proxyaddxforwardedfor xff forwarded
		xrealip cfconnectingip trueclientip fastlyclientip flyclientip doconnectingip xclientip xclusterclientip
		xazureclientip xappengineuserip cloudfrontvieweraddress xenvoyexternaladdress xoriginalforwardedfor`), clientParents}

	// doubtfulTime may be when a row was written or a user signed up, so any event's time is its rival.
	doubtfulTime = regexp.MustCompile(`createdat$|^meta`)
	timeWord     = regexp.MustCompile(`(?i:(^|[_ @-])(at|on|ts|dt|when|day|date|time|epoch)($|[_ -])|timestamp|datetime)` +
		`|[a-z](At|On|Ts|Date|Time)($|[A-Z_])|^(date|time)[A-Z]`)
	// otherTime is that of a row, a duration or a zone.
	otherTime = regexp.MustCompile(`^(created|updated|modified|deleted|expires)|response|upstream|elapsed|taken|zone`)
)

// asLogged returns the names that the usual servers give to the fields of some headers.
func asLogged(headers string) (names []string) {
	for header := range strings.FieldsSeq(headers) {
		names = append(names, header, "http"+header, "request"+header, "cs"+header)
	}
	return names
}

func isTimeOfEvent(field string) bool {
	outer, name := cutLastDot(field)
	isOwn := outer == "" || slices.Contains(requestParents, plainName(outer))
	return isOwn && timeWord.MatchString(name) && !otherTime.MatchString(plainName(name))
}

// plainName makes the same of "Client IP", client_ip and clientIp.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func columnsWhere(fields []string, matches func(field string) bool) (found []column) {
	for i, field := range fields {
		if matches(field) {
			found = append(found, column(i))
		}
	}
	return found
}

// named returns the fields with a name: as it is spelt or, failing that, in any spelling.
func named(fields []string, name string) []column {
	if exact := columnsWhere(fields, func(field string) bool { return field == name }); exact != nil {
		return exact
	}
	return columnsWhere(fields, func(field string) bool { return plainName(field) == plainName(name) })
}

// usuallyNamed returns the fields that have one of the names, whole or in one of the parents.
func usuallyNamed(fields []string, usual vocabulary) []column {
	return columnsWhere(fields, func(field string) bool {
		outer, name := cutLastDot(field)
		_, parent := cutLastDot(outer)
		isOwn := slices.Contains(usual.parents, plainName(parent)) && slices.Contains(usual.names, plainName(name))
		return !aboutOthers.MatchString(outer) && (isOwn || slices.Contains(usual.names, plainName(field)))
	})
}

// aboutOthers are objects whose own request, headers or client are not the visitor's.
var aboutOthers = regexp.MustCompile(`(?i)(^|\.)(res|resp|response|upstream|backend)(\.|$)`)

func cutLastDot(field string) (outer, name string) {
	dot := strings.LastIndexByte(field, '.')
	return field[:max(0, dot)], field[dot+1:]
}

// inOrderOf returns the fields that have one of the usual names, those with the earliest first.
func inOrderOf(fields []string, usual vocabulary) (found []column) {
	for name := range slices.Chunk(usual.names, 1) {
		found = append(found, without(usuallyNamed(fields, vocabulary{name, usual.parents}), found)...)
	}
	return found
}

// loggedHeader returns the fields that hold a request's header, as the usual servers name them.
func loggedHeader(fields []string, header string) []column {
	if header == "" {
		return nil
	}
	return inOrderOf(fields, vocabulary{asLogged(plainName(header)), clientParents})
}

// datesOf returns the fields that are named as those with times are, but for "date" in place of "time".
func datesOf(fields []string, times []column) (dates []column) {
	for _, c := range times {
		if before, after, ok := strings.Cut(plainName(fields[c]), "time"); ok {
			dates = append(dates, named(fields, before+"date"+after)...)
		}
	}
	return dates
}

// spelt returns the fields that have exactly the names in a list, in the list's order.
func spelt(fields []string, list string) (found []column) {
	for name := range strings.FieldsSeq(list) {
		if i := slices.Index(fields, name); i >= 0 {
			found = append(found, column(i))
		}
	}
	return found
}

func listNames(names []string) string {
	const maxListed = 30
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > maxListed {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(quoted, ", ")
}
