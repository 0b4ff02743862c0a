package envoy

import (
	"fmt"
	"unicode/utf8"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Envoy copies a header's bytes into a descriptor, whether or not they are UTF-8, as protobuf demands. To refuse such
// a call would let its visitor past a gateway that fails open. So each stray byte is read as its escape, such as %FF.

// lenientCodec is protobuf's, but takes such strings.
type lenientCodec struct {
	encoding.CodecV2
	service *Service
}

func (c lenientCodec) Unmarshal(data mem.BufferSlice, into any) error {
	err := c.CodecV2.Unmarshal(data, into)
	request, isRequest := into.(*rls.RateLimitRequest)
	if err == nil || !isRequest {
		return err
	}
	err = proto.Unmarshal(escapeStrings(data.Materialize(), request.ProtoReflect().Descriptor()), request)
	if err == nil {
		c.service.warnOfStrayBytes()
	}
	return err
}

func (s *Service) warnOfStrayBytes() {
	s.warn("a descriptor has bytes that are not UTF-8, which are counted as escapes such as %FF")
}

// escapeStrings leaves what is malformed in another way as it is.
func escapeStrings(message []byte, described protoreflect.MessageDescriptor) (escaped []byte) {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(escaped, message...)
		}
		field := described.Fields().ByNumber(number)
		if field == nil || wireType != protowire.BytesType {
			escaped, message = append(escaped, message[:size]...), message[size:]
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		value, _ := protowire.ConsumeBytes(message[tagSize:])
		if inner := field.Message(); inner != nil {
			value = escapeStrings(value, inner)
		} else if field.Kind() == protoreflect.StringKind {
			value = escapeStrayBytes(value)
		}
		escaped, message = protowire.AppendBytes(append(escaped, message[:tagSize]...), value), message[size:]
	}
	return escaped
}

func escapeStrayBytes(text []byte) (escaped []byte) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, "%%%02X", text[0])
		} else {
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped
}
