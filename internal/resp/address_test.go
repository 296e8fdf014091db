package resp

import (
	"bytes"
	"math"
	"strconv"
	"testing"
)

func TestAddressIsTwoBulkStringsForEveryPort(t *testing.T) {
	var got, want Writer
	for port := range math.MaxUint16 + 1 {
		got.Address("::1", uint16(port))
		want.Bulks("::1", strconv.Itoa(port))
	}
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Error("they differ")
	}
}
