package link

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// Kind tells the users of a mesh their messages and calls apart.
type Kind byte

// The kinds in use. Their values are part of the peer protocol.
const (
	KindRaft       Kind = 1
	KindGossip     Kind = 2
	KindMemberlist Kind = 3
	KindForget     Kind = 4
)

type class byte

const (
	classGreeting class = iota + 1
	classPing
	classStatus
	classMessage
	classCall
	classAnswer
	classFailure
)

const (
	headerSize = 10
	// maxGreeting bounds what a stranger can make us allocate.
	maxGreeting = 1 << 10
	// MaxBody bounds a message, and so the size of a snapshot.
	MaxBody = 64 << 20
)

// A frame is a length (4 bytes), a class, a kind, a call number (4 bytes) and a body.
type frame struct {
	class class
	kind  Kind
	call  uint32
	body  []byte
}

func (f frame) appendTo(buf []byte) []byte {
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(f.body)))
	buf = append(buf, byte(f.class), byte(f.kind))
	buf = binary.BigEndian.AppendUint32(buf, f.call)
	return append(buf, f.body...)
}

func readFrame(r io.Reader, limit uint32) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > limit {
		return frame{}, fmt.Errorf("frame of %d bytes is over the limit of %d", size, limit)
	}
	f := frame{class(header[4]), Kind(header[5]), binary.BigEndian.Uint32(header[6:]), make([]byte, size)}
	_, err := io.ReadFull(r, f.body)
	return f, err
}

var msgpack = &codec.MsgpackHandle{WriteExt: true}

// Encode serialises plain data for a believed peer.
func Encode[T any](value T) []byte {
	var body []byte
	codec.NewEncoderBytes(&body, msgpack).MustEncode(value)
	return body
}

// Decode reverses Encode. It skips fields that T lacks, so a later version may add some.
func Decode[T any](body []byte) (value T, err error) {
	err = codec.NewDecoderBytes(body, msgpack).Decode(&value)
	return value, err
}
