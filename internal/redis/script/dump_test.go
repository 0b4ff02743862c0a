package script

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sealed(body string) []byte {
	dump := binary.LittleEndian.AppendUint16([]byte(body), dumpVersion)
	return binary.LittleEndian.AppendUint64(dump, dumpChecksum(dump))
}

func TestADumpThatIsSealedButUnsoundIsRefused(t *testing.T) {
	for body, want := range map[string]error{
		"\x00":                             errDumpType,
		"\xf5":                             errDumpDamaged,
		"\xf5\x05abc":                      errDumpDamaged,
		"\xf5\x80\xff\xff\xff\xff":         errDumpDamaged,
		"\xf5\xc3\x02\x03\x20\x00":         errDumpDamaged, // a repeat of nothing
		"\xf5\xc3\x02\x09\x00a":            errDumpDamaged, // shorter than it says
		"\xf5\xc3\x01\x80\x7f\xff\xff\xff": errLibrarySize,
	} {
		_, err := DecodeDump(sealed(body))
		assert.Equal(t, want, err, "%q", body)
	}
}

func TestAnyChangeToADumpGivesASourceOrAnError(t *testing.T) {
	const sound = "\xf5\xc3\x06\x0e\x01ab\xe0\x03\x01"
	sources, err := DecodeDump(sealed(sound))
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("ababababababab")}, sources)

	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		body := []byte(sound)
		body[random.IntN(len(body))], body[random.IntN(len(body))] = byte(random.Uint32()), byte(random.Uint32())
		sources, err := DecodeDump(sealed(string(body)))
		assert.NotEqual(t, err == nil, sources == nil, "%q", body)
	}
}
