package style

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	renderer "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

func TestRelativeLinksInMarkdownLeadSomewhere(t *testing.T) {
	module := os.DirFS("../../..")
	_, err := fs.Stat(module, "README.md")
	require.NoError(t, err, "the walk must start at the module's root")

	for _, problem := range brokenLinks(t, module) {
		t.Error(problem)
	}
}

func TestBrokenLinks(t *testing.T) {
	const target = "# RL.TOKEN\n## The `--dir` flag, *in short*\n## wait_ms\n## Größe\n## Twice\n## Twice\n<a id=\"own\"></a>\n\n```\n# comment\n```\n"
	for text, want := range map[string]string{
		"[a](b.md) [a](../main.go#L1) [a](../docs/) [a](/main.go)":         "",
		"[a](b.md#rltoken) [a](b.md#the---dir-flag-in-short)":              "",
		"[a](b.md#wait_ms) [a](b.md#größe) [a](b.md#twice-1)":              "",
		"# Here\n[a](#here) [a](b.md#own)":                                 "",
		"[a](https://example.org/c.md) [a](mailto:a@example.org)":          "",
		"`[a](c.md)`\n\n```\n[a](c.md)\n```":                               "",
		"[a](c.md)":                                                        "c.md: there is no such file",
		"[a](../../main.go)":                                               "../../main.go: there is no such file",
		"[a\nb][ref]\n\n[ref]: c.md":                                       "c.md: there is no such file",
		"![a](c.png)":                                                      "c.png: there is no such file",
		`<picture><source srcset="c.svg"><img src="../main.go"></picture>`: "c.svg: there is no such file",
		"| a |\n|---|\n| [a](#here) |":                                     "#here: there is no such heading",
		"[a](b.md#RLTOKEN)":                                                "b.md#RLTOKEN: there is no such heading",
		"[a](b.md#twice-2)":                                                "b.md#twice-2: there is no such heading",
		"[a](b.md#comment)":                                                "b.md#comment: there is no such heading",
	} {
		files := fstest.MapFS{"main.go": {}, "docs/a.md": {Data: []byte(text)}, "docs/b.md": {Data: []byte(target)}}
		assert.Equal(t, want, strings.TrimPrefix(strings.Join(brokenLinks(t, files), "\n"), "docs/a.md links to "), text)
	}
}

// brokenLinks describes each relative link, in any Markdown file, whose file or heading is missing.
func brokenLinks(t *testing.T, files fs.FS) (problems []string) {
	t.Helper()
	pages := readPages(t, files)
	for name, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link)
			require.NoError(t, err, name)
			if to.Scheme != "" || to.Host != "" {
				continue
			}
			file := resolve(name, to.Path)
			_, err = fs.Stat(files, file)
			switch target, isPage := pages[file]; {
			case err != nil:
				problems = append(problems, fmt.Sprintf("%s links to %s: there is no such file", name, link))
			case isPage && to.Fragment != "" && !target.anchors[to.Fragment]:
				problems = append(problems, fmt.Sprintf("%s links to %s: there is no such heading", name, link))
			}
		}
	}
	return problems
}

// resolve returns the file that a link's path names, from the repository's root.
func resolve(from, to string) string {
	switch {
	case to == "":
		return from
	case path.IsAbs(to):
		return path.Join(".", to)
	}
	return path.Join(path.Dir(from), to)
}

type page struct {
	links   []string
	anchors map[string]bool
}

func readPages(t *testing.T, files fs.FS) map[string]page {
	t.Helper()
	pages := map[string]page{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules" || entry.Name() == "vendor"):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(files, name)
		pages[name] = parsePage(t, text)
		return err
	})
	require.NoError(t, err)
	return pages
}

// parsePage goes by way of HTML, so that it also sees the links that a page writes as tags.
func parsePage(t *testing.T, text []byte) page {
	t.Helper()
	var rendered bytes.Buffer
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithRendererOptions(renderer.WithUnsafe()))
	require.NoError(t, markdown.Convert(text, &rendered))
	document, err := html.Parse(&rendered)
	require.NoError(t, err)

	p := page{anchors: map[string]bool{}}
	for node := range document.Descendants() {
		if node.Type == html.ElementNode && headingTag.MatchString(node.Data) {
			p.addHeading(node)
		}
		for _, attribute := range node.Attr {
			switch attribute.Key {
			case "href", "src", "srcset":
				p.links = append(p.links, attribute.Val)
			case "id", "name":
				p.anchors[attribute.Val] = true
			}
		}
	}
	return p
}

var (
	headingTag  = regexp.MustCompile(`^h[1-6]$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// addHeading makes an anchor as GitHub does, which numbers the headings that repeat.
func (p page) addHeading(heading *html.Node) {
	var text strings.Builder
	for node := range heading.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(text.String()), ""), " ", "-")
	anchor := slug
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", slug, n)
	}
	p.anchors[anchor] = true
}
