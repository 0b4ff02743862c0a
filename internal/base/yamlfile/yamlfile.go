// Package yamlfile reads the files that operators write, strictly, with errors
// that name the line.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxSize bounds a file.
const MaxSize = 4 << 20

// maxVisits bounds the entries read from one file, which aliases can multiply. A long
// value counts as one more for each visitSize bytes.
const maxVisits, visitSize = 2_000_000, 64

// ReadFile returns a file's bytes, unless there are too many.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: the file is over 4 MiB", path)
	}
	return data, err
}

// Node is a value in a file. An alias equals the node that it names.
type Node struct {
	*file
	node *yaml.Node
}

type file struct {
	name   string
	visits int
}

// Parse reads one document, in UTF-8, or in UTF-16 with a byte order mark. The
// name is for errors.
func Parse(name string, data []byte) (Node, error) {
	documents, err := ParseAll(name, data)
	if err == nil && len(documents) > 1 {
		err = documents[1].Errorf("a second document begins here: remove the --- before it")
	}
	return documents[0], err
}

// ParseAll reads the documents that are not empty. If there are none, it gives one that is.
func ParseAll(name string, data []byte) (documents []Node, err error) {
	text, err := plainText(name, data)
	f, decoder := &file{name: name}, yaml.NewDecoder(strings.NewReader(text))
	isText := err == nil
	for err == nil {
		var document yaml.Node
		err = decoder.Decode(&document)
		if err == nil && !f.at(document.Content[0]).IsEmpty() {
			documents = append(documents, f.at(document.Content[0]))
		}
	}
	if documents == nil {
		documents = []Node{{f, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1}}}
	}
	switch {
	case !isText:
		return documents, err
	case errors.Is(err, io.EOF):
		return documents, nil
	}
	return documents, syntaxError(name, text, err)
}

func (f *file) at(node *yaml.Node) Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Node{f, node}
}

// Errorf returns an error that begins with the file and line.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", n.name, n.node.Line, fmt.Errorf(format, args...))
}

// IsEmpty reports whether the value is null: nothing was written, or null or ~ without quotes.
func (n Node) IsEmpty() bool { return n.node.ShortTag() == "!!null" }

// IsMapping reports whether the value is written as "name: value".
func (n Node) IsMapping() bool { return n.node.Kind == yaml.MappingNode }

// Text returns a single value as it was written, and refuses null. What names it in an error.
func (n Node) Text(what string) (string, error) {
	text, err := n.Spelling(what)
	if err == nil && n.IsEmpty() {
		return "", n.Errorf("%s is %s, which in YAML means no value: leave it out, or put it in quotes if you mean that text", what, text)
	}
	return text, err
}

// Spelling is Text, except that null and ~ stand for themselves. It is for a name, and for a
// value that the caller goes on to parse.
func (n Node) Spelling(what string) (string, error) {
	if n.node.Kind != yaml.ScalarNode || n.node.Value == "" && n.IsEmpty() {
		return "", n.Errorf("%s needs a single value", what)
	}
	return n.node.Value, n.visit(len(n.node.Value) / visitSize)
}

// Bool reads true or false, yes or no, on or off.
func (n Node) Bool(what string) (bool, error) {
	text, err := n.Spelling(what)
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, err
	case "false", "no", "off":
		return false, err
	}
	return false, n.Errorf("%s must be true or false", what)
}

// Values reads a list that is to hold single values. One value stands for a list of one.
func (n Node) Values(what string) (values []Node, err error) {
	items := n.node.Content
	switch {
	case n.IsEmpty():
	case n.node.Kind == yaml.ScalarNode:
		items = []*yaml.Node{n.node}
	case n.node.Kind != yaml.SequenceNode:
		return nil, n.Errorf("%s must be a list, such as [a, b]", what)
	}
	for _, item := range items {
		if n.at(item).node.Kind == yaml.MappingNode {
			return nil, n.at(item).Errorf("in %s, put a value that ends in a colon, or has braces, in quotes", what)
		}
		values = append(values, n.at(item))
	}
	return values, n.visit(len(items))
}

// Texts reads each of Values with Text or Spelling.
func (n Node) Texts(what string, read func(Node, string) (string, error)) (texts []string, err error) {
	values, err := n.Values(what)
	for _, value := range values {
		text, err := read(value, "an item of "+what)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, err
}

func (n Node) visit(entries int) error {
	n.visits += entries
	if n.visits > maxVisits {
		return n.Errorf("with its aliases written out, the file has over %d entries", maxVisits)
	}
	return nil
}

// Entry is one "name: value".
type Entry struct {
	Name string
	// Key is for errors about the name.
	Key, Value Node
}

// Entries reads a mapping, in the file's order. No name may appear twice, but one
// may replace what "<<" merges in.
func (n Node) Entries(what string) ([]Entry, error) { return n.entries(what, 0) }

func (n Node) entries(what string, depth int) (entries []Entry, err error) {
	const maxMergeDepth = 16
	switch {
	case n.IsEmpty():
		return nil, nil
	case n.node.Kind != yaml.MappingNode:
		return nil, n.Errorf(`%s must be written as "name: value", with a space after the colon`, what)
	case depth > maxMergeDepth:
		return nil, n.Errorf("merges with << are nested too deeply")
	}
	lines, entries := make(map[string]int, len(n.node.Content)/2), make([]Entry, 0, len(n.node.Content)/2)
	var merged []Entry
	for pair := range slices.Chunk(n.node.Content, 2) {
		e := Entry{Key: n.at(pair[0]), Value: n.at(pair[1])}
		e.Name, err = e.Key.Spelling("a name in " + what)
		if err != nil {
			return nil, err
		}
		if line, isTaken := lines[e.Name]; isTaken {
			return nil, e.Key.Errorf("%s appears twice in %s, first on line %d", strconv.Quote(e.Name), what, line)
		}
		lines[e.Name] = pair[0].Line
		if pair[0].ShortTag() != "!!merge" {
			entries = append(entries, e)
			continue
		}
		merged, err = e.Value.merged(depth + 1)
		if err != nil {
			return nil, err
		}
	}
	merged = slices.DeleteFunc(merged, func(e Entry) bool { return lines[e.Name] != 0 })
	return slices.Insert(entries, 0, merged...), n.visit(len(merged) + len(entries))
}

// merged reads what follows "<<": a mapping, or a list of them in which the first to have a name wins.
func (n Node) merged(depth int) (merged []Entry, err error) {
	const what = "what << merges"
	if n.node.Kind != yaml.SequenceNode {
		return n.entries(what, depth)
	}
	isTaken := map[string]bool{}
	for _, item := range n.node.Content {
		entries, err := n.at(item).entries(what, depth)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if !isTaken[e.Name] {
				isTaken[e.Name], merged = true, append(merged, e)
			}
		}
	}
	return merged, n.visit(len(n.node.Content))
}

// Field is a name that a mapping may have.
type Field struct {
	Name       string
	Read       func(Node) error
	IsRequired bool
}

// Fields reads the entry's value as a mapping with fixed names. It calls their
// functions in the order given here, so that one can rely on another.
func (e Entry) Fields(what string, fields []Field) error {
	entries, err := e.Value.Entries(what)
	var names []string
	for _, field := range fields {
		names = append(names, field.Name)
	}
	given := map[string]Node{}
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name) {
			return entry.Key.Errorf("unknown field %q in %s: expected %s", entry.Name, what, strings.Join(names, ", "))
		}
		given[entry.Name] = entry.Value
	}
	for i := 0; i < len(fields) && err == nil; i++ {
		if value, ok := given[fields[i].Name]; ok {
			err = fields[i].Read(value)
		} else if fields[i].IsRequired {
			err = e.Key.Errorf("%s has no %s", what, fields[i].Name)
		}
	}
	return err
}

// Once remembers what has been read from each node, so that an alias costs nothing more.
type Once[T any] map[Node]T

// Read calls read the first time that it is given a node.
func (o *Once[T]) Read(n Node, read func(Node) (T, error)) (T, error) {
	if known, ok := (*o)[n]; ok {
		return known, nil
	}
	value, err := read(n)
	if *o == nil {
		*o = Once[T]{}
	}
	(*o)[n] = value
	return value, err
}
