package frames

import (
	"crypto/sha256"
	"fmt"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// EncodeScripts returns the body of a Scripts frame. isFlushed says that all earlier
// scripts are gone.
func EncodeScripts(sources [][]byte, isFlushed bool) []byte {
	body := codec.AppendFlag(nil, isFlushed)
	for _, source := range sources {
		body = codec.AppendText(body, source)
	}
	return body
}

// DecodeScripts undoes EncodeScripts.
func DecodeScripts(body []byte) (sources [][]byte, isFlushed bool, err error) {
	r := codec.NewReader(body)
	for isFlushed = r.Flag(); r.More(); {
		sources = append(sources, r.Text())
	}
	return sources, isFlushed, r.Err()
}

// EncodeLibraries returns the body of a Libraries frame, which DecodeScripts reads.
func EncodeLibraries(sources [][]byte) []byte { return EncodeScripts(sources, true) }

// LibrariesDigest tells one such body from another.
func LibrariesDigest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }
