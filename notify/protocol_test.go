package notify

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/dial"
	"github.com/pglean/pglean/wire"
)

// pipeSession returns a session whose server is the test, for bytes that no real
// server sends.
func pipeSession(t *testing.T, config *conn.Config) (*session, net.Conn) {
	client, server := net.Pipe()
	s := startSession(&dial.Link{Conn: client, Reader: wire.NewReader(client)}, config, newQueue(), func() {})
	t.Cleanup(func() {
		_ = server.Close()
		s.close()
	})
	return s, server
}

func TestBrokenProtocolEndsTheSession(t *testing.T) {
	const notification = "A\x00\x00\x00\x0c\x00\x00\x00\x07a\x00b\x00"
	for bytes, want := range map[string]string{
		"Z\x00\x00\x00\x05I":                 "out of turn",
		"2\x00\x00\x00\x04":                  "out of turn",
		"A\x00\x00\x00\x09\x00\x00\x00\x07a": "malformed NotificationResponse",
		"N\x00\x00\x00\x05M":                 "malformed",
		"N\x10\x00\x00\x00":                  "above the limit",
	} {
		s, server := pipeSession(t, &conn.Config{})
		_, err := server.Write([]byte(notification + bytes))
		check(t, err)
		if <-s.broken; !strings.Contains(s.cause.Error(), want) {
			t.Errorf("%q: got %v, want %q", bytes, s.cause, want)
		}
		expect(t, &Listener{queue: s.queue}, Event{Channel: "a", Payload: "b"})
	}
}

func TestEndlessNoticesAreNoAnswer(t *testing.T) {
	noticed, sawNotice := context.WithCancel(t.Context())
	defer sawNotice()
	config := &conn.Config{OnNotice: func(*wire.Error) { sawNotice() }}
	config.IOTimeout = 300 * time.Millisecond
	s, server := pipeSession(t, config)
	go func() {
		_, err := server.Read(make([]byte, 100))
		for err == nil {
			_, err = server.Write([]byte("N\x00\x00\x00\x08Mx\x00\x00"))
		}
	}()
	if err := s.exec(patient(t), "LISTEN a"); !errors.Is(err, conn.ErrTimeout) {
		t.Error(err)
	}
	<-noticed.Done()
}
