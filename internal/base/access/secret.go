package access

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rlserver/rlserver/internal/base/yamlfile"
)

// ReadSecret returns the one line in a file, however an editor saved it.
func ReadSecret(path string) (string, error) {
	data, err := yamlfile.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	secret := strings.TrimSpace(string(data))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read a secret: %w", err)
	case secret == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.ContainsAny(secret, "\r\n"):
		return "", fmt.Errorf("%s must hold one line, and has more", path)
	}
	return secret, nil
}
