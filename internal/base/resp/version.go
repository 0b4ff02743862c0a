package resp

// The version of Redis that we give as ours, since clients and scripts choose
// their features by it.
const (
	RedisVersion       = "7.2.0"
	RedisVersionNumber = 0x07_02_00
)
