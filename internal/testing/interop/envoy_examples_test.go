//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"testing"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	filter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
)

const envoyExamples = "../../../examples/envoy/"

// documentsOf returns YAML's documents as JSON.
func documentsOf(t *testing.T, text []byte) (documents []gjson.Result) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents
		}
		encoded, encodeErr := json.Marshal(document)
		require.NoError(t, errors.Join(err, encodeErr))
		documents = append(documents, gjson.ParseBytes(encoded))
	}
}

// readExample turns on the line that logs in, so that it is checked too.
func readExample(t *testing.T, name string) []gjson.Result {
	text, err := os.ReadFile(envoyExamples + name)
	require.NoError(t, err)
	return documentsOf(t, regexp.MustCompile(`# (initial_metadata)`).ReplaceAll(text, []byte("$1")))
}

// gateway collects what a configuration makes Envoy ask.
type gateway struct {
	t       *testing.T
	request rls.RateLimitRequest
}

// load reads a message strictly, and validates it with all that is packed in it.
func (g *gateway) load(document gjson.Result, into proto.Message) {
	require.NoError(g.t, protojson.Unmarshal([]byte(document.Raw), into))
	require.NoError(g.t, protorange.Range(into.ProtoReflect(), func(path protopath.Values) error {
		packed, ok := path.Index(-1).Value.Interface().(interface{ Interface() proto.Message })
		if !ok {
			return nil
		}
		switch message := packed.Interface().(type) {
		case *filter.RateLimit:
			g.request.Domain = message.Domain
		case *route.RateLimit:
			g.addDescriptor(message.Actions)
		}
		if message, ok := packed.Interface().(interface{ ValidateAll() error }); ok {
			return message.ValidateAll()
		}
		return nil
	}))
}

func (g *gateway) addDescriptor(actions []*route.RateLimit_Action) {
	d := new(common.RateLimitDescriptor)
	for _, action := range actions {
		d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{
			Key:   cmp.Or(action.GetGenericKey().GetDescriptorKey(), action.GetRequestHeaders().GetDescriptorKey(), "remote_address"),
			Value: cmp.Or(action.GetGenericKey().GetDescriptorValue(), "192.0.2.1"),
		})
	}
	g.request.Descriptors = append(g.request.Descriptors, d)
}

func (g *gateway) loadEnvoy(documents []gjson.Result) { g.load(documents[0], new(bootstrap.Bootstrap)) }

func (g *gateway) loadIstio(documents []gjson.Result) {
	patched := map[string]proto.Message{
		"HTTP_FILTER": new(manager.HttpFilter), "VIRTUAL_HOST": new(route.VirtualHost),
	}
	for _, patch := range documents[0].Get("spec.configPatches").Array() {
		value := patch.Get("patch.value")
		if patch.Get("patch.operation").Str == "MERGE" { // into what Istio has made
			value = gjson.Parse(`{"name":"app","domains":["*"],` + value.Raw[1:])
		}
		g.load(value, patched[patch.Get("applyTo").Str])
	}
}

// loadContour spells its entries as the actions that Contour makes of them.
func (g *gateway) loadContour(documents []gjson.Result) {
	g.request.Domain = documentsOf(g.t, []byte(documents[1].Get(`data.contour\.yaml`).Str))[0].Get("rateLimitService.domain").Str
	renames := map[string]string{`"requestHeader"`: `"requestHeaders"`, `"key"`: `"descriptorKey"`, `"value"`: `"descriptorValue"`, `"entries"`: `"actions"`}
	for _, descriptors := range documents[2].Get("@dig:descriptors").Array() {
		for _, d := range descriptors.Array() {
			limit := regexp.MustCompile(`"\w+"`).ReplaceAllStringFunc(d.Raw, func(word string) string { return cmp.Or(renames[word], word) })
			g.load(gjson.Parse(limit), new(route.RateLimit))
		}
	}
}

func TestTheGatewaysExamplesAreValidAndMeetTheirRules(t *testing.T) {
	service := startOurLimitService(t, envoyExamples+"rules", "--policies", "../../../examples/policies.yaml")
	for name, c := range map[string]struct {
		load   func(*gateway, []gjson.Result)
		limits []uint32
	}{
		"envoy.yaml":   {(*gateway).loadEnvoy, []uint32{600, 20, 5}},
		"istio.yaml":   {(*gateway).loadIstio, []uint32{600, 20}},
		"contour.yaml": {(*gateway).loadContour, []uint32{600, 20, 5}},
	} {
		g := gateway{t: t}
		c.load(&g, readExample(t, name))
		response, err := service.ShouldRateLimit(t.Context(), &g.request)
		require.NoError(t, err, name)
		var limits []uint32
		for _, status := range response.Statuses {
			limits = append(limits, status.CurrentLimit.GetRequestsPerUnit())
		}
		assert.ElementsMatch(t, c.limits, limits, name)
	}
}
