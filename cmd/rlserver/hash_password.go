package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/rlserver/rlserver/internal/base/access"
)

type hashPassword struct{}

// Run prints the hash of a password that is typed or piped in.
func (hashPassword) Run() (err error) {
	var password []byte
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		fmt.Fprint(os.Stderr, "Password: ")
		password, err = term.ReadPassword(stdin)
		fmt.Fprintln(os.Stderr)
	} else {
		password, err = io.ReadAll(io.LimitReader(os.Stdin, access.MaxPasswordSize))
	}
	if err != nil {
		return err
	}
	hash, err := access.HashPassword(bytes.TrimRight(password, "\r\n"))
	if err == nil {
		_, err = fmt.Println(hash)
	}
	return err
}
