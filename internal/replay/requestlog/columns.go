package requestlog

import (
	"cmp"
	"fmt"
	"slices"
)

// column is the position of a field among a format's.
type column int

const absent column = -1

// columns say where a record has each part of a request.
type columns struct {
	// date is there only if the time is just the time of day.
	date, time column
	// address stands in for an empty subject. Both may be the same.
	subject, address          column
	method, path, requestLine column
	cost                      column
}

func findColumns(f format, options Options) (columns, error) {
	fields := f.fields()
	if _, isCombined := f.(*combined); isCombined {
		// Its user is only that of HTTP's basic authentication, which few sites use.
		options.Subject = cmp.Or(options.Subject, options.Address, fields[combinedAddress])
	}
	c := columns{
		date: absent, cost: absent,
		method: firstNamed(fields, methodNames), path: firstNamed(fields, pathNames), requestLine: firstNamed(fields, requestLineNames),
	}
	err := cmp.Or(c.findTime(fields, options), c.findClient(fields, options))
	if err == nil && options.Cost != "" {
		c.cost, err = choose(fields, "cost", options.Cost, nil)
	}
	return c, err
}

func (c *columns) findTime(fields []string, options Options) (err error) {
	date, clock := named(fields, "date"), named(fields, "time")
	if options.Time == "" && len(date) == 1 && len(clock) == 1 && len(usuallyNamed(fields, timeNames)) == 2 {
		c.date, c.time = date[0], clock[0]
		return nil
	}
	c.time, err = choose(fields, "time", options.Time, timeNames)
	return err
}

func (c *columns) findClient(fields []string, options Options) (err error) {
	c.subject, err = choose(fields, "subject", options.Subject, clientNames)
	if err != nil {
		return err
	}
	switch addresses := usuallyNamed(fields, addressNames); {
	case options.Address == "" && addresses == nil:
		c.address = absent
	case options.Address == "" && slices.Contains(addresses, c.subject):
		c.address = c.subject
	default:
		c.address, err = choose(fields, "address", options.Address, addressNames)
	}
	return err
}

// choose returns the one field that has the given name or, if none is given, a usual
// name. The role is also the name of the flag that gives one.
func choose(fields []string, role, given string, usual []string) (column, error) {
	found := usuallyNamed(fields, usual)
	if given != "" {
		found = named(fields, given)
	}
	var names []string
	for _, c := range found {
		names = append(names, fields[c])
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0 && given != "":
		return absent, fmt.Errorf("--%s: the log's first lines have no field %s, only %s", role, quote(given), listNames(fields))
	case len(found) == 0:
		return absent, fmt.Errorf("found no %s: choose it with --%[1]s from %s", role, listNames(fields))
	case names[0] == names[1]:
		return absent, fmt.Errorf("the %s could be either of two fields named %s: rename one", role, quote(names[0]))
	}
	return absent, fmt.Errorf("the %s could be any of %s: choose with --%[1]s", role, listNames(names))
}
