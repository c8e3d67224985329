package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pglean/pglean/wire"
)

const (
	scramPlain = "SCRAM-SHA-256"
	scramPlus  = "SCRAM-SHA-256-PLUS"
)

var encoding = base64.StdEncoding

// scram is what one SCRAM exchange (RFC 5802) remembers between messages.
type scram struct {
	password  string
	nonce     string
	first     string // the client's first message, less its header
	binding   []byte // that header, then the certificate's hash if the channel is bound
	signature []byte // what the server must answer
}

func (e *Exchange) beginSCRAM(plainOffered, plusOffered bool) ([]byte, error) {
	mechanism, header, hash, err := e.chooseBinding(plainOffered, plusOffered)
	if err != nil {
		return nil, err
	}
	s := scram{nonce: rand.Text(), binding: append([]byte(header), hash...)}
	if e.Keys != nil {
		err = e.permit("scram-sha-256")
	} else {
		s.password, err = e.secret("scram-sha-256", e.Password)
	}
	s.first = "n=,r=" + s.nonce // the server takes the user from the start-up message
	e.scram = s
	return wire.AppendSASLInitial(nil, mechanism, []byte(header+s.first)), err
}

func (e *Exchange) chooseBinding(plainOffered, plusOffered bool) (mechanism, header string, hash []byte, err error) {
	header = "n,,"
	unbound := "it is disabled"
	switch {
	case e.ChannelBinding == "disable":
	case e.Certificate == nil && plusOffered:
		return "", "", nil, errors.New("the server offers channel binding on an unencrypted connection, so something between has removed TLS; " +
			"if that is intended, set channel_binding=disable")
	case e.Certificate == nil:
		unbound = "the connection is not encrypted"
	case !plusOffered:
		// "y" lets a server that did offer it see that the offer was removed.
		header, unbound = "y,,", "the server does not offer it"
	default:
		if hash = endPointHash(e.Certificate); hash != nil {
			return scramPlus, "p=tls-server-end-point,,", hash, nil
		}
		unbound = fmt.Sprintf("it is not defined for a certificate signed with %v", e.Certificate.SignatureAlgorithm)
	}
	if e.ChannelBinding == "require" {
		return "", "", nil, errors.New("channel_binding=require, but " + unbound)
	}
	if !plainOffered {
		return "", "", nil, errors.New("the server insists on channel binding, but " + unbound)
	}
	return scramPlain, header, nil, nil
}

// endPointHash hashes a certificate as RFC 5929 says, or returns nil if its
// signature has no hash function.
func endPointHash(cert *x509.Certificate) []byte {
	switch cert.SignatureAlgorithm {
	case x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.DSAWithSHA1,
		x509.SHA256WithRSA, x509.SHA256WithRSAPSS, x509.ECDSAWithSHA256, x509.DSAWithSHA256:
		sum := sha256.Sum256(cert.Raw)
		return sum[:]
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		sum := sha512.Sum384(cert.Raw)
		return sum[:]
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		sum := sha512.Sum512(cert.Raw)
		return sum[:]
	}
	return nil
}

func (e *Exchange) proveSCRAM(ctx context.Context, challenge string) ([]byte, error) {
	s := &e.scram
	nonce, salt, iterations, err := parseChallenge(challenge)
	switch {
	case err != nil:
		return nil, err
	case len(nonce) <= len(s.nonce) || !strings.HasPrefix(nonce, s.nonce):
		return nil, fmt.Errorf("%w: its SCRAM nonce does not extend the client's", wire.ErrProtocol)
	}
	keys := e.Keys
	if keys == nil {
		if e.MaxIterations > 0 && iterations > e.MaxIterations {
			return nil, fmt.Errorf("the server asks for %d SCRAM iterations, above scram_max_iterations=%d", iterations, e.MaxIterations)
		}
		if keys, err = e.Cache.keys(ctx, s.password, salt, iterations); err != nil {
			return nil, err
		}
	}
	final := "c=" + encoding.EncodeToString(s.binding) + ",r=" + nonce
	transcript := s.first + "," + challenge + "," + final
	stored := sha256.Sum256(keys.Client[:])
	proof := sign(stored[:], transcript)
	subtle.XORBytes(proof, proof, keys.Client[:])
	s.signature = sign(keys.Server[:], transcript)
	return wire.AppendSASLResponse(nil, []byte(final+",p="+encoding.EncodeToString(proof))), nil
}

func parseChallenge(challenge string) (nonce string, salt []byte, iterations int, err error) {
	if parts := strings.Split(challenge, ","); len(parts) == 3 {
		nonce, hasNonce := strings.CutPrefix(parts[0], "r=")
		saltText, hasSalt := strings.CutPrefix(parts[1], "s=")
		countText, hasCount := strings.CutPrefix(parts[2], "i=")
		salt, saltErr := encoding.DecodeString(saltText)
		count, countErr := strconv.ParseUint(countText, 10, 31)
		if hasNonce && hasSalt && hasCount && saltErr == nil && countErr == nil && len(salt) > 0 && count > 0 {
			return nonce, salt, int(count), nil
		}
	}
	return "", nil, 0, fmt.Errorf("%w: malformed SCRAM challenge", wire.ErrProtocol)
}

func (s *scram) verify(final string) error {
	if reason, refused := strings.CutPrefix(final, "e="); refused {
		return fmt.Errorf("the server refused the SCRAM proof: %.100q", reason)
	}
	if !hmac.Equal([]byte(final), []byte("v="+encoding.EncodeToString(s.signature))) {
		return errors.New("the server's SCRAM signature is wrong, so it does not know the password")
	}
	return nil
}

func sign(key []byte, message string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}
