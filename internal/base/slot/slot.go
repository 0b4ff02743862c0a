// Package slot maps keys to Redis Cluster's hash slots.
package slot

import (
	"bytes"
	"sync"
)

// Count is the number of slots.
const Count = 16384

// crcTables are for CRC-16/XMODEM. Table n is a byte's effect with n more after it,
// so that eight can be taken at once.
var crcTables = func() (tables [8][256]uint16) {
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ 0x1021*(crc>>15)
			}
			tables[n][b] = crc
		}
	}
	return tables
}()

// Of returns a key's slot. If the key has a {tag} that is not empty, only that counts.
func Of(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1:][:length]
		}
	}
	var crc uint16
	t := &crcTables
	for ; len(key) >= 8; key = key[8:] {
		crc = t[7][byte(crc>>8)^key[0]] ^ t[6][byte(crc)^key[1]] ^ t[5][key[2]] ^ t[4][key[3]] ^ t[3][key[4]] ^ t[2][key[5]] ^ t[1][key[6]] ^ t[0][key[7]]
	}
	for _, b := range key {
		crc = crc<<8 ^ t[0][byte(crc>>8)^b]
	}
	return int(crc % Count)
}

// OfTag is the inverse of Tag. It reads only the first three bytes.
func OfTag(tag []byte) int {
	return int((crcTables[0][tag[2]] ^ crcTables[1][tag[1]] ^ crcTables[2][tag[0]]) % Count)
}

// Tag returns three letters or digits that lie in the slot. Stored keys are named
// with them, so they must never change.
func Tag(slot int) []byte {
	tagsAreFound.Do(findTags)
	return tags[slot][:]
}

var (
	tags         [Count][3]byte
	tagsAreFound sync.Once
)

func findTags() {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	const n = len(alphabet)
	for i := n*n*n - 1; i >= 0; i-- {
		tag := [3]byte{alphabet[i/n/n], alphabet[i/n%n], alphabet[i%n]}
		tags[OfTag(tag[:])] = tag
	}
}
