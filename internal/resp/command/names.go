package command

import (
	"bytes"
	"encoding/binary"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

// nameBits leaves the index mostly empty, so that a search is short.
const nameBits = 10

// nameIndex finds a command by its name in any case, such as "PING" or "client|id". A map would
// need a copy in lower case, which costs a tenth of a decision.
type nameIndex [1 << nameBits]*indexedName

type indexedName struct {
	// ends are in lower case, and letters has the bits that say so.
	ends, letters nameEnds
	size          int
	cmd           *command
}

// nameEnds is a name's first bytes and its last. That is all of it, up to wholeName.
type nameEnds struct{ first, last uint64 }

const wholeName = 16

func endsOf(name []byte) nameEnds {
	switch n := len(name); {
	case n >= 8:
		return nameEnds{binary.LittleEndian.Uint64(name), binary.LittleEndian.Uint64(name[n-8:])}
	case n >= 4:
		return nameEnds{uint64(binary.LittleEndian.Uint32(name)), uint64(binary.LittleEndian.Uint32(name[n-4:]))}
	case n > 0:
		return nameEnds{uint64(name[0]) | uint64(name[n/2])<<8, uint64(name[n-1])}
	}
	return nameEnds{}
}

// home is where the search for a name begins, whatever its case.
func (e nameEnds) home() uint64 {
	const spread, lowerCase = 0x9e3779b97f4a7c15, 0x2020202020202020
	return ((e.first|lowerCase)*spread + (e.last | lowerCase)) * spread >> (64 - nameBits)
}

func (index *nameIndex) add(cmd *command) {
	name := []byte(cmd.name)
	lower, upper := endsOf(name), endsOf(bytes.ToUpper(name))
	i := lower.home()
	for index[i] != nil {
		i = (i + 1) % uint64(len(index))
	}
	index[i] = &indexedName{lower, nameEnds{lower.first ^ upper.first, lower.last ^ upper.last}, len(name), cmd}
}

// find returns nil if there is no such command.
func (index *nameIndex) find(name []byte) *command {
	ends := endsOf(name)
	for i := ends.home(); ; i++ {
		known := index[i%uint64(len(index))]
		if known == nil {
			return nil
		}
		isAlike := ends.first|known.letters.first == known.ends.first && ends.last|known.letters.last == known.ends.last
		if isAlike && len(name) == known.size && (len(name) <= wholeName || usertext.Is(name, known.cmd.name)) {
			return known.cmd
		}
	}
}
