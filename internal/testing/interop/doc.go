// Package interop tests rlserver with a real Redis, and with the clients and
// libraries of other languages.
//
// Its tests are behind the build tag "interop". The script "run" beside them
// installs what they need; if something is missing they fail, and never skip.
package interop
