package requestlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// columns say where a record has each part of a request.
type columns struct {
	// date is there only if the time is just the time of day.
	date, time role
	// address stands in for a subject that is empty, or that the log lacks.
	subject, address role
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
	c.date, c.time = find.dateAndTime(options.Time)
	c.subject, c.address = find.client(options.Subject, options.Address)
	c.method = find.optional("method", options.Method, f.method, methodNames)
	c.path = find.optional("path", options.Path, f.path, pathNames)
	c.requestLine = newRole(inOrderOf(find.fields, requestLineNames)...)
	c.cost = find.optional("cost", options.Cost, "", nil)
	c.plan = find.optional("plan", options.Plan, "", nil)
	c.units, c.pers = find.each("unit", options.Units), find.each("per", options.Pers)
	c.kind = newRole(spelt(find.fields, f.requestField)...)
	return c, find.err
}

func (f *finder) dateAndTime(given string) (date, time role) {
	dates, clocks := named(f.fields, "date"), named(f.fields, "time")
	hasPair := len(dates) == 1 && len(clocks) == 1
	switch declared := spelt(f.fields, f.time); {
	case given != "":
	case hasPair && (declared != nil && declared[0] == clocks[0] || declared == nil && len(usuallyNamed(f.fields, timeNames)) == 2):
		return newRole(dates...), newRole(clocks...)
	case declared != nil:
		return role{}, newRole(declared...)
	}
	return role{}, f.one("time", given, timeNames)
}

func (f *finder) client(givenSubject, givenAddress string) (subject, address role) {
	declared, usual := spelt(f.fields, f.address), usuallyNamed(f.fields, addressNames)
	switch {
	case givenSubject != "" || declared == nil && givenAddress == "":
		subject = f.one("subject", givenSubject, clientNames)
	case f.hasSubject(declared != nil, usual != nil):
		subject = f.one("subject", "", subjectNames)
	}
	isAmong := func(columns []column) bool { return subject.exists() && slices.Contains(columns, subject.columns[0]) }
	switch {
	case givenAddress == "" && (isAmong(declared) || isAmong(usual)):
		address = subject
	case givenAddress == "" && declared != nil:
		address = newRole(declared...)
	case givenAddress != "" || usual != nil:
		address = f.one("address", givenAddress, addressNames)
	}
	if isAmong(address.columns) {
		return role{}, address
	}
	return subject, address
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
func (f *finder) optional(flag, given, declared string, usual []string) role {
	if given != "" {
		return f.one(flag, given, nil)
	} else if found := spelt(f.fields, declared); found != nil {
		return newRole(found...)
	}
	return newRole(inOrderOf(f.fields, usual)...)
}

// each takes the field that is given for each of several names.
func (f *finder) each(flag string, given map[string]string) (roles []namedRole) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		roles = append(roles, namedRole{[]byte(name), f.one(flag, given[name], nil)})
	}
	return roles
}

// one returns the one field that has the given name or, if none is given, a usual name.
func (f *finder) one(flag, given string, usual []string) role {
	found := usuallyNamed(f.fields, usual)
	if given != "" {
		found = named(f.fields, given)
	}
	var names []string
	for _, c := range found {
		names = append(names, f.fields[c])
	}
	var err error
	switch {
	case len(found) == 1:
		return newRole(found...)
	case len(found) == 0 && given != "":
		err = fmt.Errorf("--%s: the log's first lines have no field %s, only %s", flag, quote(given), listNames(f.fields))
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
