package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/usertext"
)

const bodyTypes = "application/json, application/x-www-form-urlencoded or multipart/form-data"

// compressions does not take in every Content-Encoding, since some clients put their charset there.
var compressions = regexp.MustCompile(`(?i)\b(gzip|deflate|compress|br|zstd)\b`)

var errBodySize = fmt.Errorf("a body is at most %d bytes", maxBodySize)

// readParameters returns those of the query and the body together, or else the status
// for why not. No body is passed over: the cost that it may hold would go uncharged.
func readParameters(w http.ResponseWriter, r *http.Request, known syntax) (parameters url.Values, status int, err error) {
	if r.ContentLength > maxBodySize { // without waiting for any of it
		return nil, http.StatusRequestEntityTooLarge, errBodySize
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if fault.Is[*http.MaxBytesError](err) {
		return nil, http.StatusRequestEntityTooLarge, errBodySize
	}
	if err != nil {
		return nil, http.StatusBadRequest, fmt.Errorf("the body cannot be read: %w", err)
	}
	parameters, err = url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(body) == 0 {
		return parameters, http.StatusBadRequest, err
	}

	if encoding := r.Header.Get("Content-Encoding"); compressions.MatchString(encoding) {
		return nil, http.StatusUnsupportedMediaType, fmt.Errorf("a body cannot have the Content-Encoding %s", usertext.Quote([]byte(encoding)))
	}
	contentType := r.Header.Get("Content-Type")
	switch mediaType, options, _ := mime.ParseMediaType(contentType); {
	case mediaType == "application/json" || strings.HasSuffix(mediaType, "+json"):
		err = readJSON(parameters, body, known)
	case mediaType == "application/x-www-form-urlencoded":
		err = readForm(parameters, body)
	case mediaType == "multipart/form-data":
		err = readMultipart(parameters, body, options["boundary"])
	default:
		return nil, http.StatusUnsupportedMediaType, fmt.Errorf("a body needs the Content-Type %s, and this has %s", bodyTypes, usertext.Quote([]byte(contentType)))
	}
	return parameters, http.StatusBadRequest, err
}

func readForm(parameters url.Values, body []byte) error {
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) { // as curl -d sends it
		return errors.New("the body is sent as a form, but looks like JSON: add Content-Type: application/json")
	}
	form, err := url.ParseQuery(string(body))
	for name, values := range form {
		parameters[name] = append(parameters[name], values...)
	}
	return err
}

func readMultipart(parameters url.Values, body []byte, boundary string) error {
	for parts := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // one that is wrapped says that the body is cut short
			return nil
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return fmt.Errorf("the body is not valid multipart/form-data: %w", err)
		}
		parameters.Add(part.FormName(), string(value))
	}
}

// readJSON keeps a number as it is written, and a name that is given twice.
func readJSON(parameters url.Values, body []byte, known syntax) (err error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return fmt.Errorf("the body is not valid JSON: %w", err)
	}
	object := gjson.ParseBytes(body)
	if !object.IsObject() || !utf8.Valid(body) {
		return errors.New(`the body must be a JSON object in UTF-8, such as {"subject": "user:1", "cost": 2}`)
	}
	object.ForEach(func(name, value gjson.Result) bool {
		switch form := known.formOf(name.Str); {
		case form == pairs && value.IsObject():
			value.ForEach(func(inner, value gjson.Result) bool {
				err = addJSON(parameters, name.Str+"["+inner.Str+"]", value)
				return err == nil
			})
		case form == list && value.IsArray():
			for _, item := range value.Array() {
				err = cmp.Or(err, addJSON(parameters, name.Str, item))
			}
			if !parameters.Has(name.Str) {
				err = cmp.Or(err, fmt.Errorf("%s is an empty list", name.Str))
			}
		default:
			err = addJSON(parameters, name.Str, value)
		}
		return err == nil
	})
	return err
}

func addJSON(parameters url.Values, name string, value gjson.Result) error {
	switch value.Type {
	case gjson.String:
		if hasLoneSurrogate(value) {
			return fmt.Errorf("%s has half of a surrogate pair", usertext.Quote([]byte(name)))
		}
		parameters.Add(name, value.Str)
	case gjson.Number, gjson.True, gjson.False:
		parameters.Add(name, value.Raw)
	default:
		return fmt.Errorf("%s must be a string, a number, true or false", usertext.Quote([]byte(name)))
	}
	return nil
}

// hasLoneSurrogate reports whether a string was read with a replacement character that it
// does not spell, so that different subjects would share a limit.
func hasLoneSurrogate(text gjson.Result) bool {
	const replacement = string(utf8.RuneError)
	return strings.Count(text.Str, replacement) > strings.Count(text.Raw, replacement)+strings.Count(strings.ToLower(text.Raw), `\ufffd`)
}
