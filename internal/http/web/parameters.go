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

	"github.com/rlserver/rlserver/internal/base/usertext"
)

const bodyTypes = "application/json, application/x-www-form-urlencoded or multipart/form-data"

// compressions does not take in every Content-Encoding, since some clients put their charset there.
var compressions = regexp.MustCompile(`(?i)\b(gzip|deflate|compress|br|zstd)\b`)

var errBodySize = fmt.Errorf("a body is at most %d bytes", maxBodySize)

// readParameters takes those of the query and the body together. The status is for any error from here on.
// No body is passed over: the cost that it may hold would go uncharged.
func (c *call) readParameters(known syntax) (status int, err error) {
	if c.isBodyTooLarge {
		return http.StatusRequestEntityTooLarge, errBodySize
	}
	p, body := &c.parameters, c.PostBody()
	p.reset()
	_, query, _ := bytes.Cut(c.Request.Header.RequestURI(), []byte("?")) // which the parsed URI would end at a #
	err = p.readQuery(query)
	if err != nil || len(body) == 0 {
		return http.StatusBadRequest, cmp.Or(err, p.check(known))
	}

	if encoding := c.Header("Content-Encoding"); encoding != nil && compressions.Match(encoding) {
		return http.StatusUnsupportedMediaType, fmt.Errorf("a body cannot have the Content-Encoding %s", usertext.Quote(encoding))
	}
	contentType := c.Request.Header.ContentType()
	mediaType, _, _ := bytes.Cut(contentType, []byte(";"))
	switch mediaType := strings.ToLower(string(bytes.TrimSpace(mediaType))); {
	case mediaType == "application/json" || strings.HasSuffix(mediaType, "+json"):
		err = p.readJSON(body, known)
	case mediaType == "application/x-www-form-urlencoded" && bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")): // as curl -d sends it
		err = errors.New("the body is sent as a form, but looks like JSON: add Content-Type: application/json")
	case mediaType == "application/x-www-form-urlencoded":
		err = p.readQuery(body)
	case mediaType == "multipart/form-data":
		_, options, _ := mime.ParseMediaType(string(contentType))
		err = p.readMultipart(body, options["boundary"])
	default:
		return http.StatusUnsupportedMediaType, fmt.Errorf("a body needs the Content-Type %s, and this has %s", bodyTypes, usertext.Quote(contentType))
	}
	return http.StatusBadRequest, cmp.Or(err, p.check(known))
}

// readQuery is as strict as url.ParseQuery, which fasthttp is not, and keeps the order.
func (p *parameters) readQuery(query []byte) (err error) {
	unescape := func(part []byte) []byte {
		if !bytes.ContainsAny(part, "%+") {
			return part
		}
		text, invalid := url.QueryUnescape(string(part))
		err = cmp.Or(err, invalid)
		return p.keep(text)
	}
	if bytes.IndexByte(query, ';') >= 0 {
		return errors.New("invalid semicolon separator in query")
	}
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		if name, value, hasValue := bytes.Cut(pair, []byte("=")); hasValue {
			p.add(unescape(name), unescape(value))
		} else if len(name) > 0 {
			p.add(unescape(name), p.keep(""))
		}
	}
	return err
}

func (p *parameters) readMultipart(body []byte, boundary string) error {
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
		p.add([]byte(part.FormName()), value)
	}
}

// readJSON keeps a number as it is written, and a name that is given twice.
func (p *parameters) readJSON(body []byte, known syntax) (err error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !gjson.ValidBytes(body) {
		return fmt.Errorf("the body is not valid JSON: %w", json.Unmarshal(body, new(json.RawMessage)))
	}
	object := gjson.ParseBytes(body)
	if !object.IsObject() || !utf8.Valid(body) {
		return errors.New(`the body must be a JSON object in UTF-8, such as {"subject": "user:1", "cost": 2}`)
	}
	object.ForEach(func(name, value gjson.Result) bool {
		switch form := known.formOf(name.Str); {
		case form == pairs && value.IsObject():
			value.ForEach(func(inner, value gjson.Result) bool {
				err = p.addJSON(name.Str+"["+inner.Str+"]", value)
				return err == nil
			})
		case form == list && value.IsArray():
			for _, item := range value.Array() {
				err = cmp.Or(err, p.addJSON(name.Str, item))
			}
			if !p.has(name.Str) {
				err = cmp.Or(err, fmt.Errorf("%s is an empty list", name.Str))
			}
		default:
			err = p.addJSON(name.Str, value)
		}
		return err == nil
	})
	return err
}

func (p *parameters) addJSON(name string, value gjson.Result) error {
	switch value.Type {
	case gjson.String:
		if strings.Contains(value.Raw, `\`) && hasLoneSurrogate(value) {
			return fmt.Errorf("%s has half of a surrogate pair", usertext.Quote([]byte(name)))
		}
		p.add(p.keep(name), p.keep(value.Str))
	case gjson.Number, gjson.True, gjson.False:
		p.add(p.keep(name), p.keep(value.Raw))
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
