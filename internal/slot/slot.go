// Package slot maps keys to Redis Cluster's hash slots.
package slot

import (
	"bytes"
	"sync"
)

// Count is the number of slots.
const Count = 16384

// crcTable is for CRC-16/XMODEM.
var crcTable = func() (table [256]uint16) {
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
		table[i] = crc
	}
	return table
}()

// Of returns a key's slot. If the key has a {tag} that is not empty, only that counts.
func Of(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1:][:length]
		}
	}
	var crc uint16
	for _, b := range key {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^b]
	}
	return int(crc % Count)
}

// Tag returns three letters or digits that lie in the slot. Stored keys are named
// with them, so they must never change.
func Tag(slot int) []byte { return tags()[slot][:] }

var tags = sync.OnceValue(func() *[Count][3]byte {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	const n = len(alphabet)
	var table [Count][3]byte
	for i := n*n*n - 1; i >= 0; i-- {
		tag := [3]byte{alphabet[i/n/n], alphabet[i/n%n], alphabet[i%n]}
		table[Of(tag[:])] = tag
	}
	return &table
})
