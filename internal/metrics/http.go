package metrics

import (
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/common/expfmt"
)

const maxScrapes = 8

// inFlight has a place for each scrape under way, in the whole process.
var inFlight = make(chan struct{}, maxScrapes)

// compressors are reused, as each has about a megabyte of tables.
var compressors sync.Pool

// ServeHTTP answers a scrape in the format and encoding that it accepts, with only the
// metrics in its name[] parameters if it has any. A ninth scrape at once gets 503.
func (r Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	select {
	case inFlight <- struct{}{}:
		defer func() { <-inFlight }()
	default:
		http.Error(w, "too many scrapes at once: try again later", http.StatusServiceUnavailable)
		return
	}
	families, err := r.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	format := expfmt.NegotiateAccept(request.Header, expfmt.DefaultAcceptedFormats()...)
	w.Header().Set("Content-Type", string(format))
	w.Header().Set("Vary", "Accept, Accept-Encoding")
	var body io.Writer = w
	if acceptsGzip(request.Header) {
		w.Header().Set("Content-Encoding", "gzip")
		compressor := compressorFor(w)
		defer compressors.Put(compressor)
		defer func() { _ = compressor.Close() }()
		body = compressor
	}
	encoder, names := expfmt.NewEncoder(body, format), request.URL.Query()["name[]"]
	for _, family := range families {
		if len(names) > 0 && !slices.Contains(names, family.GetName()) {
			continue
		}
		if err := encoder.Encode(family); err != nil {
			return // the client has gone
		}
	}
}

func compressorFor(w io.Writer) *gzip.Writer {
	compressor, isPooled := compressors.Get().(*gzip.Writer)
	if !isPooled {
		return gzip.NewWriter(w)
	}
	compressor.Reset(w)
	return compressor
}

func acceptsGzip(header http.Header) bool {
	for offer := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ",")), ",") {
		coding, weight, hasWeight := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q=")
		if coding == "gzip" {
			q, _ := strconv.ParseFloat(weight, 64)
			return !hasWeight || q > 0
		}
	}
	return false
}
