package requestlog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The bounds on what is searched for fields.
const (
	maxJSONFields = 1000
	maxJSONDepth  = 4
)

// jsonLines is an object on each line. A nested field's name has dots: request.uri.
type jsonLines struct {
	names  []string
	paths  []string // the same, for gjson
	record string
}

// newJSONLines knows the fields that any line of the sample has.
func newJSONLines(sample []line) *jsonLines {
	f := new(jsonLines)
	for _, l := range sample {
		if isJSONObject(l.text) {
			f.addFields(gjson.Parse(l.text), "", "", 1)
		}
	}
	return f
}

func (f *jsonLines) addFields(object gjson.Result, namePrefix, pathPrefix string, depth int) {
	for key, value := range object.ForEach {
		name, path := namePrefix+key.Str, pathPrefix+gjson.Escape(key.Str)
		switch {
		case value.IsObject() && depth < maxJSONDepth:
			f.addFields(value, name+".", path+".", depth+1)
		case !value.IsObject() && len(f.names) < maxJSONFields && !slices.Contains(f.paths, path):
			f.names, f.paths = append(f.names, name), append(f.paths, path)
		}
	}
}

func (f *jsonLines) fields() []string { return f.names }

func (f *jsonLines) load(line string) error {
	f.record = line
	if !isJSONObject(line) {
		return fmt.Errorf("expected a JSON object, not %s", quote(line))
	}
	return nil
}

func (f *jsonLines) value(c column) string {
	value := gjson.Get(f.record, f.paths[c])
	if !value.IsArray() {
		return textOf(value)
	}
	var lines []string // as a header's are logged
	for _, line := range value.Array() {
		lines = append(lines, textOf(line))
	}
	return strings.Join(lines, ", ")
}

func textOf(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw // a float would lose a long number's last digits
}

func isJSONObject(line string) bool {
	return strings.HasPrefix(strings.TrimSpace(line), "{") && gjson.Valid(line)
}
