// Package auth signs in to PostgreSQL by SCRAM-SHA-256 (with or without channel
// binding), MD5, a cleartext password or an OAuth bearer token. It does no I/O:
// an Exchange turns the server's requests into replies.
package auth

import (
	"context"
	"crypto/md5"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pglean/pglean/wire"
)

// ErrUnencrypted is wrapped by a refusal to send a secret as it is over an
// unencrypted network link.
var ErrUnencrypted = errors.New("the connection is not encrypted")

// An Exchange is one sign-in. Set its fields, then give Step each of the
// server's Authentication messages until Done.
type Exchange struct {
	User string
	// Password and Token are called only if the server asks, and only once every
	// requirement allows an answer. Token may be nil.
	Password, Token func() (string, error)

	// Require is the value of require_auth, and ChannelBinding that of
	// channel_binding.
	Require, ChannelBinding string
	// Certificate is the server's, or nil without TLS.
	Certificate *x509.Certificate
	// Local says that the link is a Unix socket, which needs no encryption.
	Local bool

	// MaxIterations caps the work that a server can ask of SCRAM. Zero is no cap.
	MaxIterations int
	// Keys, unless nil, take the place of the password in SCRAM.
	Keys *Keys
	// Cache, unless nil, saves deriving the same keys again.
	Cache *KeyCache

	state state
	scram scram
}

type state int

const (
	awaitRequest state = iota
	awaitChallenge
	awaitSignature
	awaitTokenVerdict
	awaitOK
	awaitRefusal // only the server's error may follow
	done
)

// Done reports whether the server has accepted the client, and has met every
// requirement itself.
func (e *Exchange) Done() bool { return e.state == done }

// Step takes the body of an Authentication message and returns the message to
// send back, if any. After an error the exchange can never be Done.
func (e *Exchange) Step(ctx context.Context, body []byte) (reply []byte, err error) {
	from := e.state
	e.state = awaitRefusal
	request, data, err := wire.DecodeAuthentication(body)
	if err != nil {
		return nil, err
	}
	var next state
	switch ok := request == wire.AuthOK && len(data) == 0; {
	case from == awaitRequest && ok:
		next, err = done, e.permit("none")
	case from == awaitRequest:
		next, reply, err = e.begin(request, data)
	case from == awaitChallenge && request == wire.AuthSASLContinue:
		next = awaitSignature
		reply, err = e.proveSCRAM(ctx, string(data))
	case from == awaitSignature && request == wire.AuthSASLFinal:
		next, err = awaitOK, e.scram.verify(string(data))
	case from == awaitTokenVerdict && request == wire.AuthSASLContinue:
		// The token was refused. The server says why once this is acknowledged.
		next, reply = awaitRefusal, wire.AppendSASLResponse(nil, []byte{1})
	case (from == awaitOK || from == awaitTokenVerdict) && ok:
		next = done
	case (from == awaitChallenge || from == awaitSignature) && ok:
		err = fmt.Errorf("%w: it ended SCRAM without proving that it knows the password", wire.ErrProtocol)
	default:
		err = fmt.Errorf("%w: sign-in request %d came out of turn", wire.ErrProtocol, request)
	}
	if err != nil {
		return nil, err
	}
	e.state = next
	return reply, nil
}

func (e *Exchange) begin(request uint32, data []byte) (next state, reply []byte, err error) {
	switch {
	case request == wire.AuthCleartext && len(data) == 0:
		password, err := e.secret("password", e.Password)
		return awaitOK, wire.AppendPassword(nil, password), err
	case request == wire.AuthMD5 && len(data) == 4:
		password, err := e.secret("md5", e.Password)
		return awaitOK, wire.AppendPassword(nil, "md5"+md5Hex(md5Hex(password+e.User)+string(data))), err
	case request == wire.AuthSASL:
		return e.beginSASL(data)
	case request == wire.AuthKerberos || request == wire.AuthGSS || request == wire.AuthSSPI:
		return 0, nil, errors.New("the server asks for GSSAPI or SSPI sign-in, which is not supported")
	}
	return 0, nil, fmt.Errorf("%w: sign-in request %d is unknown, malformed or out of turn", wire.ErrProtocol, request)
}

func (e *Exchange) beginSASL(data []byte) (next state, reply []byte, err error) {
	offered, err := wire.DecodeSASLMechanisms(data)
	if err != nil {
		return 0, nil, err
	}
	plain, plus := slices.Contains(offered, scramPlain), slices.Contains(offered, scramPlus)
	if plain || plus {
		reply, err = e.beginSCRAM(plain, plus)
		return awaitChallenge, reply, err
	}
	if !slices.Contains(offered, "OAUTHBEARER") {
		return 0, nil, errors.New("the server offers no SASL mechanism that is supported")
	}
	if e.Token == nil {
		return 0, nil, errors.New("the server asks for an OAuth token, which needs an OAuthTokenFunc in the config")
	}
	token, err := e.secret("oauth", e.Token)
	if err == nil && strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		err = errors.New("the OAuth token holds a space, a control character or one outside ASCII")
	}
	return awaitTokenVerdict, wire.AppendSASLInitial(nil, "OAUTHBEARER", []byte("n,,\x01auth=Bearer "+token+"\x01\x01")), err
}

// secret fetches the password or token for a method, if that method is allowed.
func (e *Exchange) secret(method string, fetch func() (string, error)) (string, error) {
	if err := e.permit(method); err != nil {
		return "", err
	}
	secret, err := fetch()
	switch {
	case err != nil:
		return "", err
	case secret == "" && method == "oauth":
		return "", errors.New("the OAuth token is empty")
	case secret == "":
		return "", errors.New("the server asks for a password, and none is given by the config, PGPASSWORD or the password file")
	case strings.Contains(secret, "\x00"):
		return "", errors.New("the password or token holds a NUL byte")
	}
	return secret, nil
}

// permit checks a method, by its name in require_auth, against every requirement.
func (e *Exchange) permit(method string) error {
	asked := "the server asks for " + method + " sign-in"
	if method == "none" {
		asked = "the server asks for no sign-in"
	}
	list := strings.Split(e.Require, ",")
	named := slices.Contains(list, method)
	switch {
	case slices.Contains(list, "!"+method), !named && e.Require != "" && e.Require[0] != '!':
		return fmt.Errorf("%s, which require_auth=%s forbids", asked, e.Require)
	case e.ChannelBinding == "require" && method != "scram-sha-256":
		return fmt.Errorf("%s, which channel_binding=require forbids", asked)
	case (method == "password" || method == "oauth") && e.Certificate == nil && !e.Local && !named:
		return fmt.Errorf("%s, which sends the secret in clear text, and %w; use TLS, or allow it with require_auth=%s", asked, ErrUnencrypted, method)
	}
	return nil
}

func md5Hex(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}
