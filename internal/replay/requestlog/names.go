package requestlog

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// The usual names of fields, as plainName writes them.
var (
	timeNames = strings.Fields(`time timestamp ts datetime date timelocal timeiso8601 msec epoch unixtime
		timems timestampms timeutc timestamputc eventtime starttime createdat`)
	subjectNames = strings.Fields("subject user userid username remoteuser apikey key client clientid account accountid customer customerid tenant tenantid")
	addressNames = strings.Fields("address ip ipaddress addr remoteaddr remoteaddress remoteip clientip clientaddr clientaddress sourceip srcip")
	clientNames  = slices.Concat(subjectNames, addressNames)

	// Where a log has several of these they agree, so the first will do.
	methodNames      = strings.Fields("method requestmethod httpmethod verb")
	pathNames        = strings.Fields("requesturi uri path requestpath urlpath url requesturl endpoint")
	requestLineNames = strings.Fields("request requestline")
)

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

// usuallyNamed returns the fields that have one of the names, whole or after their last dot.
func usuallyNamed(fields, names []string) []column {
	return columnsWhere(fields, func(field string) bool {
		return slices.Contains(names, plainName(field)) || slices.Contains(names, plainName(field[strings.LastIndex(field, ".")+1:]))
	})
}

// firstNamed returns a field with the earliest of the names.
func firstNamed(fields, names []string) column {
	for i := range names {
		if found := usuallyNamed(fields, names[i:i+1]); found != nil {
			return found[0]
		}
	}
	return absent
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
