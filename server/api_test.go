package server

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// describedAPI calls a server, and holds each exchange to the OpenAPI file that it serves.
type describedAPI struct {
	*testServer
	file    gjson.Result
	schemas *jsonschema.Compiler
}

func decodeJSON(t *testing.T, text string) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(t, err, text)
	return value
}

func startAPI(t *testing.T) describedAPI {
	api := describedAPI{testServer: startWith(t, withAllExamples(t)), schemas: jsonschema.NewCompiler()}
	var file map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(api.get("/v1/openapi.yaml").body), &file))
	encoded, err := json.Marshal(file)
	require.NoError(t, err)
	api.file = gjson.ParseBytes(encoded)
	require.NoError(t, api.schemas.AddResource("api.json", decodeJSON(t, string(encoded))))
	return api
}

// at returns the part of the file that some names lead to, through any references, and a pointer to it.
func (api describedAPI) at(names ...string) (part gjson.Result, pointer string) {
	part, pointer = api.file, "api.json#"
	for _, name := range names {
		part, pointer = part.Map()[name], pointer+"/"+url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
		if ref := part.Map()["$ref"]; ref.Exists() {
			part, pointer = api.at(strings.Split(ref.Str, "/")[1:]...)
		}
	}
	return part, pointer
}

// call sends a query, or else a JSON body, to a route under the policy llm.
func (api describedAPI) call(route, parameters string, headers ...string) (r response) {
	api.t.Helper()
	method := "post"
	if strings.HasPrefix(parameters, "?") {
		method, r = "get", api.get("/v1/"+route+"/llm"+parameters, headers...)
	} else {
		r = api.requestWithBody("POST", "/v1/"+route+"/llm", parameters, append(headers, "Content-Type: application/json")...)
	}
	status := fmt.Sprint(r.StatusCode)
	if part, _ := api.at("paths", "/v1/"+route+"/{policy}", method, "responses", status); !part.Exists() {
		status = "default"
	}
	_, pointer := api.at("paths", "/v1/"+route+"/{policy}", method, "responses", status, "content", r.Header.Get("Content-Type"), "schema")
	assert.NoError(api.t, api.schemas.MustCompile(pointer).Validate(decodeJSON(api.t, r.body)), parameters)
	return r
}

func TestTheExamplesInOpenAPIRun(t *testing.T) {
	api := startAPI(t)
	for _, route := range []string{"check", "assign", "grant", "inspect", "usage", "unassign", "reset", "purge"} {
		path := "/v1/" + route + "/{policy}"
		body, pointer := api.at("paths", path, "post", "requestBody", "content", "application/json")
		parameters := body.Get("example").Raw
		if body.Exists() {
			assert.NoError(t, api.schemas.MustCompile(pointer+"/schema").Validate(decodeJSON(t, parameters)))
		} else {
			query, _ := api.at("paths", path, "get", "parameters")
			parameters = "?"
			for _, p := range query.Get("#(example)#").Array() {
				parameters += p.Get("name").Str + "=" + p.Get("example").Str + "&"
			}
		}
		r := api.call(route, parameters)
		assert.Equal(t, 200, r.StatusCode, r.body)
		assert.NotContains(t, r.body, `"changed":false`)
	}
	assert.Len(t, api.file.Get("paths").Map(), 9)
}

func TestTheAPI(t *testing.T) {
	api := startAPI(t)
	for _, step := range []struct {
		route, parameters string
		status            int
		want              string
	}{
		{"inspect", "?subject=a", 200, `"stored":false`},
		{"check", `{"subject": "a", "unit": {"tokens": 5}, "per": {"key": "k"}}`, 400, "needs an ID"},
		{"check", `{"subject": "a", "unit": {"tokens": 40000}, "per": {"key": "k"}, "id": "r"}`, 429, "exceeds the limit"},
		{"check", `{"subject": "a", "unit": {"tokens": 40000}, "per": {"key": "k"}, "id": "r", "plan": "pro"}`, 200, `"limit":300000`},
		{"check", `{"subject": "a", "unit": {"tokens": 7}, "per": {"key": "k"}, "settle": "r"}`, 200, `"allowed":true`},
		{"check", `{"subject": "a", "unit": 5}`, 400, "unit[name]=value"},
		{"check", `{"subject": "a", "unit": {"tokens": {"a": 1}}}`, 400, "must be a string"},
		{"check", `{"subject": "a", "unit": {"tokens": 1, "tokens": 2}}`, 400, "given twice"},
		{"check", `{"subject": "a", "cost[x]": 1}`, 400, "unknown parameter"},
		{"inspect", "?subject=a&per[key]=k", 200, `"per":"key","left_out":false,"denied_value":"","limit":20,"granted":0,"used":1,`},
		{"assign", `{"subject": "a", "plan": "gold"}`, 400, "unknown plan"},
		{"assign", `{"plan": "pro"}`, 400, "the subject is missing"},
		{"assign", `{"subject": "a", "plan": "pro"}`, 200, `{"changed":true}`},
		{"unassign", `{"subject": "a", "plan": false}`, 400, "nothing is named"},
		{"unassign", `{"subject": "a", "limit": []}`, 400, "empty list"},
		{"unassign", `{"subject": "a", "cycle": true}`, 200, `{"changed":false}`},
		{"grant", `{"subject": "a", "limit": "monthly", "amount": 1, "id": "g"}`, 200, `"limit":50000001`},
		{"grant", `{"subject": "a", "limit": "monthly", "amount": 2, "id": "g"}`, 409, "another call"},
		{"usage", "?limit=monthly&format=jsonl", 200, `{"subject":"a","start":"2027-01-01T00:00:00Z","end":"2027-02-01T00:00:00Z","used":7,"limit":50000001}`},
		{"usage", "?limit=tokens", 400, "is not kept"},
		{"usage", "?limit=monthly&format=xml", 400, "csv or jsonl"},
		{"reset", `{"subject": "b"}`, 200, `{"changed":false}`},
	} {
		r := api.call(step.route, step.parameters)
		assert.Equal(t, step.status, r.StatusCode, step.parameters)
		assert.Contains(t, r.body, step.want)
	}
	assert.Equal(t, 200, api.request("POST", "/v1/check/llm?subject=b&unit[tokens]=3&per%5Bkey%5D=k&id=1").StatusCode)
	assert.Equal(t, "subject,start,end,used,limit\n", api.get("/v1/usage/llm?limit=monthly&previous=true").body)
}

func TestOpenAPIAndTheServerTakeTheSameBodies(t *testing.T) {
	api := startAPI(t)
	const check = `, "unit": {"tokens": 5}, "per": {"key": "k"}`
	for route, bodies := range map[string]map[string]bool{
		"check": {check + `, "id": "r"`: true, check + `, "id": ""`: false, check + `, "id": "s", "plan": ""`: false, check + `, "settle": ""`: false},
		"assign": {
			`, "cycle": 15.0`: true, `, "cycle": 1.5e1`: true, `, "cycle": 15.5`: false, `, "cycle": 32.0`: false, `, "plan": "pro", "limit": {}`: true,
			``: false, `, "note": "n"`: false, `, "plan": ""`: false, `, "limit": {}`: false, `, "limit": {"monthly": "fixed 5 month"}`: true,
		},
		"grant": {`, "limit": "monthly", "amount": 5.0`: true, `, "limit": "monthly", "amount": 5, "id": ""`: false, `, "limit": "monthly", "amount": 1e16`: false},
	} {
		_, pointer := api.at("paths", "/v1/"+route+"/{policy}", "post", "requestBody", "content", "application/json", "schema")
		for rest, isValid := range bodies {
			body := `{"subject": "` + route + `"` + rest + "}"
			assert.Equal(t, isValid, api.schemas.MustCompile(pointer).Validate(decodeJSON(t, body)) == nil, body)
			assert.Equal(t, isValid, api.call(route, body).StatusCode == 200, body)
		}
	}
	assert.Contains(t, api.call("inspect", "?subject=assign").body, `"kind":"cycle","limit":"","value":"15"`)
}

func TestOpenAPIDescribesTheRefusalOfAnotherSite(t *testing.T) {
	api := startAPI(t)
	const crossSite = "Sec-Fetch-Site: cross-site"
	for _, route := range []string{"check", "assign", "unassign", "grant", "reset"} {
		assert.Equal(t, 403, api.call(route, `{"subject": "a"}`, crossSite).StatusCode)
	}
}

func TestOnlyWritersChangeSubjects(t *testing.T) {
	s := startWith(t, func(c *Config) { withAllExamples(t)(c); c.UsersFile = writeFile(t, usersFile()) })
	const path = "/v1/assign/llm?subject=a&plan=pro"
	assign := func(headers ...string) int { return s.request("POST", path, headers...).StatusCode }
	assert.Equal(t, []int{401, 403, 403, 403, 403, 200}, []int{
		assign(), assign(basic("read")), assign(basic("check")), assign(basic("tenant")), assign(basic("write"), "Sec-Fetch-Site: cross-site"), assign(basic("write")),
	})
	assert.Equal(t, 403, s.get("/v1/usage/llm?limit=monthly", basic("check")).StatusCode)

	client := resptest.Dial(t, startWith(t, withAllExamples(t)).config.HTTP.Addr().String())
	client.Send("POST " + path + " HTTP/1.0\r\nHost: example.com\r\n\r\n")
	assert.Equal(t, "403", strings.Fields(client.Rest())[1], "with no password, another site's name is refused")
}
