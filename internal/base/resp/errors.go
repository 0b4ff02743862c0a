package resp

// Error is an error reply with its code, in Redis's own words, because clients
// match on them.
type Error string

func (e Error) Error() string { return string(e) }

// The errors that many commands share.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrReplySize  Error = "ERR the reply would be over 64 MiB: ask for less at a time"
	// ErrClientMemory passes once other clients have read their replies, or ended what they have begun.
	ErrClientMemory Error = "OOM what clients have made the server hold leaves no room for this within --max-reply-memory: try again, or send and ask for less at a time"
)

// ArityError returns the error for a command with too few or too many arguments.
func ArityError(command string) Error {
	return Error("ERR wrong number of arguments for '" + command + "' command")
}
