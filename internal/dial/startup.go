package dial

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/pglean/pglean/auth"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

// What a server may send before the session is ready.
const (
	maxStartupMessage  = 64 << 10
	maxStartupMessages = 1000
	maxStartupBytes    = 1 << 20
)

// A startup is one try at a session, on one socket.
type startup struct {
	socket
	pooler   bool // send only the settings that a pooler accepts
	onNotice func(*wire.Error)

	link            *Link
	exchange        auth.Exchange
	answered        bool   // a credential has been sent
	passwordHint    string // what to say if the password is wrong
	messages, bytes int
}

func (s *startup) run(ctx context.Context, use encryption) (*Link, error) {
	cfg, host := s.dialer.cfg, s.target.host
	s.link = &Link{
		Host: cmp.Or(host.Name, host.Addr), Port: host.Port, Params: map[string]string{},
		dialer: s.dialer, target: s.target,
	}
	settings := cfg.Settings
	if s.pooler {
		var err error
		if settings, s.link.Deferred, err = splitForPooler(settings); err != nil {
			return nil, err
		}
	}
	pairs := []string{"user", cfg.User, "database", cfg.Database, "client_encoding", "UTF8"}
	for _, setting := range settings {
		pairs = append(pairs, setting.Name, setting.Value)
	}
	err := s.use(ctx, use, func() error {
		s.link.Reader = wire.NewReader(s.conn)
		s.link.Reader.Limit = maxStartupMessage
		if err := s.signIn(ctx, pairs); err != nil {
			return err
		}
		if err := s.awaitReady(); err != nil {
			return err
		}
		return s.learnRole()
	})
	if err != nil {
		return nil, s.explain(err)
	}
	s.link.Conn, s.link.encrypted = s.conn, s.tls != nil
	s.link.Reader.Limit = wire.MaxMessage
	s.link.Reader.Shrink()
	s.link.peeker.watch(s.raw)
	return s.link, nil
}

// explain adds what the client knows about the likely cause of a refusal.
func (s *startup) explain(err error) error {
	_, broken := errors.AsType[*net.OpError](err)
	switch {
	case wrongPassword(err):
		return fmt.Errorf("%w%s", err, s.passwordHint)
	case s.missingCert != nil && sqlstate.Of(err) == "28000":
		return fmt.Errorf("%w (%w)", err, s.missingCert)
	case broken && s.messages == 0 && s.sentCert != nil && *s.sentCert:
		// Under TLS 1.3 the verdict comes after the handshake, often as a bare reset.
		return fmt.Errorf("%w (the server may have refused the client certificate; see its log)", err)
	}
	return err
}

// rejected reports whether pg_hba.conf may have turned this try away for its
// use of TLS. A wrong password is not that, and is never tried a second time.
func (s *startup) rejected(err error) bool {
	code := sqlstate.Of(err)
	return !s.answered && !s.exchange.Done() && (code == "28000" || code == "08P01") // the second is PgBouncer's
}

// next returns the next message that is not a notice, an error or a setting.
func (s *startup) next() (kind byte, body []byte, err error) {
	for {
		s.arm()
		if kind, body, err = s.link.Reader.Next(); err != nil {
			return 0, nil, err
		}
		s.messages++
		if s.bytes += len(body); s.messages > maxStartupMessages || s.bytes > maxStartupBytes {
			return 0, nil, fmt.Errorf("%w: it sent over %d messages or %d bytes during start-up", wire.ErrProtocol, maxStartupMessages, maxStartupBytes)
		}
		switch {
		case kind == wire.ErrorResponse || kind == wire.NoticeResponse:
			report, err := wire.DecodeError(body)
			if err != nil {
				return 0, nil, err
			}
			if kind == wire.ErrorResponse {
				return 0, nil, report
			}
			if s.onNotice != nil {
				s.onNotice(report)
			}
		case kind == wire.ParameterStatus && s.exchange.Done():
			name, value, err := wire.DecodeParameterStatus(body)
			if err != nil {
				return 0, nil, err
			}
			s.link.Params[string(name)] = string(value)
		default:
			return kind, body, nil
		}
	}
}

func protocolVersion(name string) uint32 {
	if name == "3.2" || name == "latest" {
		return wire.Version32
	}
	return wire.Version30
}

func (s *startup) signIn(ctx context.Context, pairs []string) error {
	cfg := s.dialer.cfg
	s.prepareExchange(ctx)
	asked := protocolVersion(cmp.Or(cfg.MaxProtocolVersion, cfg.MinProtocolVersion))
	if err := s.send(wire.AppendStartup(nil, asked, pairs)); err != nil {
		return err
	}
	for first := true; !s.exchange.Done(); first = false {
		kind, body, err := s.next()
		var reply []byte
		switch {
		case err != nil:
		case kind == wire.NegotiateProtocolVersion && first:
			err = checkDowngrade(body, asked, protocolVersion(cfg.MinProtocolVersion))
		case kind == wire.Authentication:
			if reply, err = s.exchange.Step(ctx, body); reply != nil {
				s.answered, err = true, s.send(reply)
			}
		default:
			err = wire.OutOfTurn(kind)
		}
		if err != nil {
			return err
		}
	}
	if cfg.SSLCertMode == "require" && (s.sentCert == nil || !*s.sentCert) {
		return errors.New("sslcertmode=require, but the server asked for no client certificate")
	}
	return nil
}

func checkDowngrade(body []byte, asked, least uint32) error {
	version, unknown, err := wire.DecodeNegotiateProtocolVersion(body)
	switch {
	case err != nil:
		return err
	case version != wire.Version30 || asked == version || len(unknown) > 0:
		return fmt.Errorf("%w: it negotiated a version or options that were not on offer", wire.ErrProtocol)
	case version < least:
		return errors.New("the server speaks only protocol 3.0, which is below min_protocol_version")
	}
	return nil
}

func (s *startup) prepareExchange(ctx context.Context) {
	cfg, host := s.dialer.cfg, s.target.host
	s.exchange = auth.Exchange{
		User:           cfg.User,
		Require:        cfg.RequireAuth,
		ChannelBinding: cfg.ChannelBinding,
		Local:          s.target.network == "unix",
		MaxIterations:  cfg.SCRAMMaxIterations,
		Cache:          s.dialer.keys,
		Password:       func() (string, error) { return s.password(ctx) },
	}
	if cfg.OAuthTokenFunc != nil {
		s.exchange.Token = func() (string, error) {
			token, err := cfg.OAuthTokenFunc(ctx, host)
			return token, blame("OAuthTokenFunc", err)
		}
	}
	if s.tls != nil {
		s.exchange.Certificate = s.tls.ConnectionState().PeerCertificates[0]
	}
	if cfg.SCRAMClientKey != "" {
		// Validate has checked both.
		client, _ := base64.StdEncoding.DecodeString(string(cfg.SCRAMClientKey))
		server, _ := base64.StdEncoding.DecodeString(string(cfg.SCRAMServerKey))
		s.exchange.Keys = new(auth.Keys)
		copy(s.exchange.Keys.Client[:], client)
		copy(s.exchange.Keys.Server[:], server)
	}
}

func (s *startup) password(ctx context.Context) (password string, err error) {
	switch cfg := s.dialer.cfg; {
	case cfg.PasswordFunc != nil:
		password, err = cfg.PasswordFunc(ctx, s.target.host)
		err = blame("PasswordFunc", err)
	case cfg.Password != "":
		password = string(cfg.Password)
	default:
		password, err = cfg.FilePassword(s.target.host)
		s.passwordHint = " (the password came from the password file)"
	}
	if strings.TrimSpace(password) != password {
		s.passwordHint += " (white space around the password counts as part of it)"
	}
	return password, err
}

func blame(source string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

func (s *startup) awaitReady() error {
	for {
		kind, body, err := s.next()
		switch {
		case err != nil:
			return err
		case kind == wire.BackendKeyData && s.link.cancelKey == nil:
			pid, key, err := wire.DecodeBackendKeyData(body)
			if err != nil {
				return err
			}
			s.link.PID, s.link.cancelKey = pid, slices.Clone(key)
		case kind == wire.ReadyForQuery:
			if encoding := s.link.Params["client_encoding"]; encoding != "" && encoding != "UTF8" && encoding != "UNICODE" {
				return fmt.Errorf("the server set client_encoding to %.40q, and only UTF8 is supported", encoding)
			}
			return checkIdle(body)
		default:
			return wire.OutOfTurn(kind)
		}
	}
}

func checkIdle(readyForQuery []byte) error {
	status, err := wire.DecodeReadyForQuery(readyForQuery)
	if err == nil && status != wire.TxIdle {
		return fmt.Errorf("%w: the session started inside a transaction", wire.ErrProtocol)
	}
	return err
}
