package driver

import "testing"

// What a release has stored must open in every later one.
func TestARecordOfFormat1StillOpens(t *testing.T) {
	const stored = `{"formatVersion":1,"made":true,"origin":"o","instance":"i","created":"2026-01-02T03:04:05Z","expires":"2026-01-03T03:04:05Z","config":"c","movedPorts":{"8080":20001},"images":{"a":"b"}}`
	r, err := DecodeRecord("c", []byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	if string(r.Encode()) != stored {
		t.Errorf("got %s", r.Encode())
	}
	if _, err := DecodeRecord("c", []byte(`{"formatVersion":2}`)); err == nil {
		t.Error("a later format was accepted")
	}
}
