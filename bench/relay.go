package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"time"
)

// relayVariable holds the server's address when this program is the delay proxy.
const relayVariable = "PGLEAN_BENCH_RELAY"

// becomeProxyIfAsked does not return in the child process. The child prints its
// address, takes each line of its input as the delay in nanoseconds, and exits
// when the input ends.
func becomeProxyIfAsked() {
	target := os.Getenv(relayVariable)
	if target == "" {
		return
	}
	signal.Ignore(os.Interrupt)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	var delay atomic.Int64
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			go func() {
				if err := relay(client, target, &delay); err != nil {
					log.Print("delay proxy: ", err)
				}
			}()
		}
	}()
	for next := int64(0); ; delay.Store(next) {
		if _, err := fmt.Scanln(&next); err != nil {
			os.Exit(0)
		}
	}
}

type packet struct {
	data []byte
	due  time.Time
}

// relay puts the whole delay on the way to the server, which no client can tell
// from half each way, and which needs half the timers. Bytes are delayed, not
// throttled: many packets can be on their way at once.
func relay(client net.Conn, target string, delay *atomic.Int64) error {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	alarm, err := newAlarm()
	if err != nil {
		return err
	}
	defer alarm.close()
	go func() {
		// The wrappers hide splice, which costs more for small packets.
		_, _ = io.Copy(struct{ io.Writer }{client}, struct{ io.Reader }{server})
		_ = client.Close()
	}()
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for buf := make([]byte, 64<<10); ; {
			n, err := client.Read(buf)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buf[:n]), time.Now().Add(time.Duration(delay.Load()))}
		}
	}()
	for p := range packets {
		if wait := time.Until(p.due); wait > 0 {
			if err := alarm.sleep(wait); err != nil {
				return err
			}
		}
		_, _ = server.Write(p.data) // if the server has gone, the copy above ends the link
	}
	return nil
}
