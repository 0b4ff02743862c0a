package requestlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// columns say where a record has each part of a request.
type columns struct {
	// date completes a time that is just the time of day.
	date, time role
	// client stands in for a subject that is empty, or that the log lacks.
	subject role
	client  clientFinder
	// connections reads a subject that is an address with a port.
	connections hopList
	// path may hold the whole request line, and then gives the method too.
	method, path role
	// requestLine gives the method if nothing else does.
	requestLine role
	cost, plan  role
	units, pers []namedRole
	// kind is the format's requestField.
	kind role
}

// finder gives each part of a request its fields: those that a flag names, or else the
// format's declaration, or else those with a usual name. It keeps the first error.
type finder struct {
	format
	fields []string
	err    error
}

func findColumns(f format, options Options) (columns, error) {
	find := &finder{format: f, fields: f.fields()}
	var c columns
	c.time = find.timeField(options.Time)
	c.date = newRole(datesOf(find.fields, c.time.columns)...)
	var address role
	c.subject, address = find.client(options)
	c.client = newClientFinder(find.fields, address, find.forwarded(address, options), options.TrustedProxies)
	c.method = find.optional("method", options.Method, f.method, methodNames)
	c.path = find.optional("path", options.Path, f.path, pathNames)
	c.requestLine = newRole(inOrderOf(find.fields, requestLineNames)...)
	c.cost = find.optional("cost", options.Cost, "", vocabulary{})
	c.plan = find.optional("plan", options.Plan, "", vocabulary{})
	c.units, c.pers = find.each("unit", options.Units), find.each("per", options.Pers)
	c.kind = newRole(spelt(find.fields, f.requestField)...)
	return c, find.err
}

func (f *finder) timeField(given string) role {
	if given != "" {
		return f.one("time", given, vocabulary{})
	} else if declared := spelt(f.fields, f.time); declared != nil {
		return newRole(declared...)
	}
	found := usuallyNamed(f.fields, timeNames)
	found = without(found, datesOf(f.fields, found))
	if len(found) == 1 && doubtfulTime.MatchString(plainName(f.fields[found[0]])) {
		rivals := without(columnsWhere(f.fields, isTimeOfEvent), append(datesOf(f.fields, found), found...))
		found = append(found, rivals...)
	}
	return f.only("time", found)
}

func (f *finder) client(options Options) (subject, address role) {
	declared, usual := spelt(f.fields, f.address), usuallyNamed(f.fields, addressNames)
	header := loggedHeader(f.fields, options.AddressHeader)
	switch isKnown := declared != nil; {
	case options.Subject != "" || !isKnown && options.Address == "" && (header == nil || usual != nil):
		subject = f.one("subject", options.Subject, clientNames)
	case f.hasSubject(isKnown, usual != nil):
		subject = f.one("subject", "", subjectNames)
	}
	isAmong := func(columns []column) bool { return subject.exists() && slices.Contains(columns, subject.columns[0]) }
	switch {
	case options.Address != "":
		address = f.one("address", options.Address, vocabulary{})
	case isAmong(declared) || isAmong(usual) || isAmong(usuallyNamed(f.fields, forwardedNames)) || isAmong(header):
		address = subject
	case declared != nil:
		address = newRole(declared...)
	case usual != nil:
		address = f.only("address", usual)
	}
	if isAmong(address.columns) {
		subject = role{}
	}
	if options.Address == "" && (subject.exists() || options.Subject == "") {
		address = newRole(append(header, without(address.columns, header)...)...)
	}
	return subject, address
}

// forwarded returns the proxy's header that lists the hops before the address. An address that
// is itself such a header has none. One that was named stands alone, unless proxies are listed too.
func (f *finder) forwarded(address role, options Options) role {
	headers := slices.Concat(loggedHeader(f.fields, options.AddressHeader), inOrderOf(f.fields, forwardedNames))
	isHeader := address.exists() && slices.Contains(headers, address.columns[0])
	if isHeader || options.Address != "" && options.TrustedProxies == nil {
		return role{}
	}
	return newRole(headers...)
}

func without(columns, others []column) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return slices.Contains(others, c) })
}

// hasSubject reports whether a log whose address is settled has a subject as well. The
// user that a server logs of itself is only that of HTTP's basic authentication, which few
// sites use. So in a known format, only a field that was added, and has no rival, counts.
func (f *finder) hasSubject(isKnownFormat, hasUsualAddress bool) bool {
	subjects := usuallyNamed(f.fields, subjectNames)
	if isKnownFormat {
		return f.marks != "" && len(subjects) == 1 && !hasUsualAddress
	}
	return subjects != nil
}

// optional is for a part that a log may lack, and that any of several fields can give.
func (f *finder) optional(flag, given, declared string, usual vocabulary) role {
	if given != "" {
		return f.one(flag, given, vocabulary{})
	} else if found := spelt(f.fields, declared); found != nil {
		return newRole(found...)
	}
	return newRole(inOrderOf(f.fields, usual)...)
}

// each takes the field that is given for each of several names.
func (f *finder) each(flag string, given map[string]string) (roles []namedRole) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		roles = append(roles, namedRole{[]byte(name), f.one(flag, given[name], vocabulary{})})
	}
	return roles
}

// one returns the one field that has the given name or, if none is given, a usual name.
func (f *finder) one(flag, given string, usual vocabulary) role {
	if given == "" {
		return f.only(flag, usuallyNamed(f.fields, usual))
	}
	found := named(f.fields, given)
	if found == nil {
		err := fmt.Errorf("--%s: the log's first lines have no field %s, only %s", flag, quote(given), listNames(f.fields))
		f.err = cmp.Or(f.err, err)
	}
	return f.only(flag, found)
}

// only refuses to choose among fields.
func (f *finder) only(flag string, found []column) role {
	var names []string
	for _, c := range found {
		names = append(names, f.fields[c])
	}
	var err error
	switch {
	case len(found) == 1:
		return newRole(found...)
	case len(found) == 0:
		err = fmt.Errorf("found no %s: choose it with --%[1]s from %s", flag, listNames(f.fields))
	case names[0] == names[1]:
		err = fmt.Errorf("the %s could be either of two fields named %s: rename one", flag, quote(names[0]))
	default:
		err = fmt.Errorf("the %s could be any of %s: choose with --%[1]s", flag, listNames(names))
	}
	f.err = cmp.Or(f.err, err)
	return role{}
}
