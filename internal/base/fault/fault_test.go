package fault

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnErrorKeepsItsKindAndTextBetweenNodes(t *testing.T) {
	for kind := range codes {
		err := New(kind, "two words")
		assert.ErrorIs(t, Decode(Encode(err)), err)

		wrapped := Decode(Encode(fmt.Errorf("in the limit: %w", err)))
		assert.Equal(t, kind, KindOf(wrapped))
		assert.EqualError(t, wrapped, "in the limit: two words")
	}
}

func TestAnErrorWithNoKindIsNotTheCallersFault(t *testing.T) {
	for _, err := range []error{errors.New("broken"), Decode("BUSY a script is running")} {
		assert.Equal(t, "ERR", KindOf(err).RESPCode())
		assert.Equal(t, 503, KindOf(err).HTTPStatus())
	}
}
