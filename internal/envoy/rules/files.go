package rules

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

// The bounds on a directory. Its own directories count as files.
const (
	maxFiles     = 4096
	MaxTotalSize = 16 << 20
)

// File is YAML with a document for each domain.
type File struct {
	Path string
	Data []byte
}

// Equal reports whether nothing has changed between two readings.
func (f File) Equal(other File) bool { return f.Path == other.Path && bytes.Equal(f.Data, other.Data) }

// Read returns a file, or all the files in and below a directory. It follows links, and
// leaves out names that begin with a dot, under which a ConfigMap keeps its versions.
func Read(path string) ([]File, error) {
	r := reader{root: path}
	err := r.read(path)
	return r.files, err
}

type reader struct {
	root       string
	files      []File
	seen, size int
}

func (r *reader) read(path string) error {
	r.seen++
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case r.seen > maxFiles || r.size > MaxTotalSize:
		return fmt.Errorf("%s has over %d files, or over %d MiB", r.root, maxFiles, MaxTotalSize>>20)
	case info.IsDir():
		return r.readDirectory(path)
	case !info.Mode().IsRegular(): // a pipe would never end
		return fmt.Errorf("%s is neither a file nor a directory", path)
	}
	data, err := yamlfile.ReadFile(path)
	r.files, r.size = append(r.files, File{path, data}), r.size+len(data)
	return err
}

func (r *reader) readDirectory(path string) error {
	entries, err := os.ReadDir(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := entries[i].Name(); !strings.HasPrefix(name, ".") {
			err = r.read(filepath.Join(path, name))
		}
	}
	return err
}

// AreAt reports whether a path holds these rules, and not policies: it is a directory, or a
// file with a domain or descriptors.
func AreAt(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return err == nil && info.IsDir()
	}
	data, _ := yamlfile.ReadFile(path)
	documents, _ := yamlfile.ParseAll(path, data)
	entries, _ := documents[0].Entries("the file")
	return slices.ContainsFunc(entries, func(e yamlfile.Entry) bool {
		return (e.Name == "domain" || e.Name == "descriptors") && !e.Value.IsMapping() // a policy may have either name
	})
}
