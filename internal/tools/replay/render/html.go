package render

import (
	_ "embed" // for the page
	"html/template"
	"io"
	"sync"

	"github.com/rlserver/rlserver/internal/tools/replay"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// page is parsed when it is first needed, which in a server is never.
var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pageStyle) },
		"sum":   func(a, b int64) int64 { return a + b },

		"count": count, "countOf": countOf, "share": share, "length": length, "period": period,
		"limitName": limitName, "algorithmName": algorithmName, "longestHold": longestHold,
		"remarks": remarks, "banning": banning, "formatName": formatName, "parts": parts, "passedOver": passedOver, "omissions": omissions,
		"percent": percent, "requestChart": requestChart, "denialChart": denialChart, "sizeBars": sizeBars, "windowMeter": windowMeter,
	}).Parse(pageSource))
})

// HTML writes the report as a page that has no script and loads nothing.
func HTML(w io.Writer, r *replay.Report) error { return page().Execute(w, r) }
