package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const schemaFile = "../../../docs/policies.schema.json"

// verdicts reports whether the parser and the schema accept a file.
func verdicts(t *testing.T, schema *jsonschema.Schema, text string) (parser, editor bool) {
	var document map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(text), &document), text)
	encoded, err := json.Marshal(document)
	require.NoError(t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(encoded)))
	require.NoError(t, err)
	_, err = Parse("f", []byte(text))
	return err == nil, schema.Validate(value) == nil
}

func TestTheSchemaHasTheParsersFields(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	for text, path := range map[string]string{"p: {x: 1}": "policy", "p: {limits: {l: {x: 1}}}": "limit/anyOf/1"} {
		_, err := Parse("f", []byte(text))
		_, fields, _ := strings.Cut(err.Error(), "expected ")
		assert.ElementsMatch(t, strings.Split(fields, ", "), slices.Collect(maps.Keys(compiler.MustCompile(schemaFile+"#/definitions/"+path).Properties)))
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile(schemaFile)
	files := []string{"{}", "p:", "p: {limits: {}}", "p: {limits: {" + repeated(16, "l%d: log 1 1,") + "}}", "p: {limits: {" + repeated(65, "l%d: log 1 1,") + "}}"}
	for _, path := range []string{"../../../examples/policies.yaml", "../../../examples/llm/policies.yaml"} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		files = append(files, string(text))
	}
	for _, limit := range []string{
		"5", "[log 1 1]", "{}", "{rule: log 1 1}", "{rule: log 1}", "{unit: u}", "{rule: log 1 1, unit: u, per: 5, durable: yes}", "{rule: log 1 1, unit: [u]}",
		"{rule: log 1 1, per: ''}", "{rule: log 1 1, durable: maybe}", "{rule: log 1 1, units: u}",
		"{rule: log 1 1, stored_as: m, retired: no}", "{rule: log 1 1, stored_as: ''}", "{rule: log 1 1, per: null}", "{rule: log 1 1, unit: ~}", "{rule: Concurrent 2 5m, unit: u}", "{rule: concurrent 2 5m, per: k}",
	} {
		files = append(files, "p: {limits: {l: "+limit+"}}")
	}
	for _, field := range []string{
		"plans:", "plans: {free: , pro: {l: log 2 1}}", "plans: [pro]", "plans: {pro: log 2 1}", "plans: {pro: {l: {rule: log 2 1}}}", "plans: {pro: {l: 2}}",
		"overrides: {10.0.0.0/8: {l: log 2 1}}", "overrides: {a: 1}", "anonymous: {l: log 2 1}", "anonymous: log 2 1", "costs: {GET /: 2, /a: '3'}", "costs: {/: -1}", "costs: {/: much}",
		"exempt: a", "exempt: [a, 1]", "exempt:", "exempt: [[a]]", "exempt: {a: b}", "subject_header: X-Key", "subject_header: X Key", "shadow: Off", "shadow: 1",
		"ban: 0", "ban: 90", "ban: 1.5h", "ban: 1M", "ban: soon", "ban: [1m, 3600]", "ban: []", "ban: [[1m]]", "ban:", "ban: [" + repeated(17, "1%dm,") + "]", "bans: 1m",
		"ban: [0, 1m]", "ban: [1m, 0.0s]", "ban: [0]", "ban: [0.5, 01m]", "ban: 15min", "ban: 1w", "ban: 1.2.3", "ban: null", "costs: {/: 2x}", "costs: {/: '+1e3'}",
		"stored_as: q", "stored_as: [q]", "retired: true", "retired: soon", "plans: {a: }, former_plans: {b: a}", "former_plans:", "former_plans: [a]", "former_plans: {b: }",
		"subject_header: null", "subject_header: 5", "subject_header: ''", "exempt: [~, a]",
	} {
		files = append(files, "p: {limits: {l: log 1 1}, "+field+" }")
	}
	accepted := 0
	for _, text := range files {
		parser, editor := verdicts(t, schema, text)
		assert.Equal(t, parser, editor, text)
		if parser {
			accepted++
		}
	}
	assert.InDelta(t, len(files)/2, accepted, float64(len(files))/4)
}

func TestTheSchemaKnowsHowNumbersAreSpelt(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile(schemaFile)
	for rule, spellings := range map[string]struct{ good, bad string }{
		"token 10 %s":  {"10 1.5 10/s 10/S 1/ms 1/3s 1/3 1/.5h 1e1/+1E1d 5./m", "10/min 10/sec 1/day 10/ /s 1/M 1/s/s 10s"},
		"log 5 %s":     {"15m 1. .5 +1H 1e3Ms 1e-1d", "15min 1w 1M 1.2.3 1e . m 1/s"},
		"fixed %s day": {"0 10.0 +5 1.5e3 007", "1M 10k 1,000 1_000 0x10 -1"},
		"fixed 5 %s": {
			"month:1 month:031 week:sun Week:Wednesday year:4-1 year:12-31 year:02-09 day@utc month:15@Etc/GMT+1 day@America/Port-au-Prince",
			"month:32 month:0 month: day:3 week:su week:1 year:13-01 year:4 month@ day@berlin month@UTC:15",
		},
	} {
		for want, words := range map[bool]string{true: spellings.good, false: spellings.bad} {
			for word := range strings.FieldsSeq(words) {
				text := "p: {limits: {l: '" + fmt.Sprintf(rule, word) + "'}}"
				parser, editor := verdicts(t, schema, text)
				assert.Equal(t, []bool{want, want}, []bool{parser, editor}, text)
			}
		}
	}
}

func TestTheSchemaKnowsTheShapeOfARule(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile(schemaFile)
	for _, algorithm := range []string{"token", "SWC", "log", "Fixed", "concurrent", "leaky", "gcra"} {
		for _, size := range []string{"5", "1e3", "many", ""} {
			for _, pace := range []string{"60", ".5", "month", "Week:sun", "day@Europe/Berlin", "hour", ""} {
				for _, rest := range []string{"", " fromfirst", " 1 2"} {
					text := "p: {limits: {l: '" + algorithm + " " + size + "  " + pace + rest + "'}}"
					parser, editor := verdicts(t, schema, text)
					assert.Equal(t, parser, editor, text)
				}
			}
		}
	}
}
