package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A delayProxy is a child process that adds a round trip, so that its CPU time is
// not counted as the client's. Its code is in relay.go.
type delayProxy struct {
	url     string
	control io.WriteCloser
	process *exec.Cmd

	direct, delayed time.Duration // the median ping without it and through it
}

func startDelayProxy(ctx context.Context, server url.URL, want time.Duration) (_ *delayProxy, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &delayProxy{process: exec.Command(self)}
	target := net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "5432"))
	p.process.Env = append(os.Environ(), relayVariable+"="+target, "GOMAXPROCS=1")
	p.process.Stderr = os.Stderr
	if p.control, err = p.process.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := p.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.process.Start(); err != nil {
		return nil, err
	}
	proxied := server
	if _, err = fmt.Fscanln(answers, &proxied.Host); err == nil {
		p.url = proxied.String()
		err = p.calibrate(ctx, server.String(), want)
	}
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

// calibrate takes the proxy's own overhead off its delay.
func (p *delayProxy) calibrate(ctx context.Context, serverURL string, want time.Duration) (err error) {
	if p.direct, err = medianPing(ctx, serverURL); err != nil {
		return err
	}
	hold := want
	for range 2 {
		if _, err := fmt.Fprintln(p.control, int64(hold)); err != nil {
			return err
		}
		if p.delayed, err = medianPing(ctx, p.url); err != nil {
			return err
		}
		// The bound keeps a busy moment from spoiling the whole run.
		hold = min(want, max(want*3/4, hold+want-(p.delayed-p.direct)))
	}
	return nil
}

func medianPing(ctx context.Context, url string) (time.Duration, error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close(ctx) }()
	pings := make([]float64, 101)
	for i := range pings {
		start := time.Now()
		if err := conn.Ping(ctx); err != nil {
			return 0, err
		}
		pings[i] = float64(time.Since(start))
	}
	return time.Duration(median(pings)), nil
}

func (p *delayProxy) stop() error { return errors.Join(p.control.Close(), p.process.Wait()) }
