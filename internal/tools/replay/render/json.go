package render

import (
	"encoding/json"
	"io"

	"github.com/rlserver/rlserver/internal/tools/replay"
)

// JSON writes the report as one object.
func JSON(w io.Writer, r *replay.Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
