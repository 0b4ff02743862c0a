package web

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// Package server holds the responses to this file.

type describedSchema struct {
	Ref        string `yaml:"$ref"`
	Type       string
	Required   []string
	Properties map[string]describedSchema
}

func TestAConnectionTooManyGetsAnErrorInJSON(t *testing.T) {
	r, err := http.ReadResponse(bufio.NewReader(strings.NewReader(refusal)), nil)
	require.NoError(t, err)
	defer func() { _ = r.Body.Close() }()
	body, err := io.ReadAll(r.Body)
	require.NoError(t, err)
	assert.Equal(t, "application/json", r.Header.Get("Content-Type"))
	assert.JSONEq(t, `{"error": "max number of clients reached"}`, string(body))
}

func TestOpenAPIHasEachRouteAndParameter(t *testing.T) {
	var file struct {
		Paths map[string]map[string]struct {
			Parameters []struct {
				Name, In string
				Required bool
				Schema   describedSchema
			}
			RequestBody struct {
				Content map[string]struct{ Schema describedSchema }
			} `yaml:"requestBody"`
		}
		Components struct{ Schemas map[string]describedSchema }
	}
	require.NoError(t, yaml.Unmarshal(openAPI, &file))
	formOf := func(s describedSchema, isRequired bool) form {
		if s.Ref != "" {
			s = file.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
		}
		if isRequired {
			return required
		}
		return map[string]form{"boolean": flag, "object": pairs, "array": list, "string": value, "number": value, "integer": value}[s.Type]
	}
	described, served := map[string]map[string]form{}, map[string]map[string]form{}
	for path, operations := range file.Paths {
		for method, operation := range operations {
			forms, body := map[string]form{}, operation.RequestBody.Content["application/json"].Schema
			for _, p := range operation.Parameters {
				if p.In == "query" {
					forms[p.Name] = formOf(p.Schema, p.Required)
				}
			}
			for name, schema := range body.Properties {
				forms[name] = formOf(schema, slices.Contains(body.Required, name))
			}
			described[strings.ToUpper(method)+" "+path] = forms
		}
	}
	for _, route := range apiRoutes {
		served[route.pattern] = map[string]form{}
		for _, p := range route.syntax {
			if p.form == optional {
				p.form = value
			}
			served[route.pattern][p.name] = p.form
		}
	}
	assert.Equal(t, served, described)
}
