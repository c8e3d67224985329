package auth

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/pglean/pglean/wire"
)

func request(code uint32, data string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, code), data...)
}

func constant(s string) func() (string, error) { return func() (string, error) { return s, nil } }

var (
	ok         = request(wire.AuthOK, "")
	cleartext  = request(wire.AuthCleartext, "")
	md5Request = request(wire.AuthMD5, "salt")
	offerPlain = request(wire.AuthSASL, "SCRAM-SHA-256\x00\x00")
	offerBoth  = request(wire.AuthSASL, "SCRAM-SHA-256-PLUS\x00SCRAM-SHA-256\x00\x00")
	offerOAuth = request(wire.AuthSASL, "OAUTHBEARER\x00\x00")
	cert       = &x509.Certificate{Raw: []byte("der"), SignatureAlgorithm: x509.ECDSAWithSHA256}
	edCert     = &x509.Certificate{Raw: []byte("der"), SignatureAlgorithm: x509.PureEd25519}
)

func TestFirstRequest(t *testing.T) {
	for _, tt := range []struct {
		name       string
		e          Exchange
		request    []byte
		reply, err string
	}{
		{"trust", Exchange{}, ok, "", ""},
		{"trust, not md5", Exchange{Require: "!md5"}, ok, "", ""},
		{"trust, named", Exchange{Require: "md5,none"}, ok, "", ""},
		{"trust, SCRAM required", Exchange{Require: "scram-sha-256"}, ok, "", "require_auth"},
		{"trust, forbidden", Exchange{Require: "!none"}, ok, "", "require_auth"},
		{"trust, binding required", Exchange{ChannelBinding: "require", Certificate: cert}, ok, "", "channel_binding"},
		{"cleartext on a network", Exchange{}, cleartext, "", "require_auth=password"},
		{"cleartext, merely not forbidden", Exchange{Require: "!md5"}, cleartext, "", "require_auth=password"},
		{"cleartext, named", Exchange{Require: "password"}, cleartext, "pw\x00", ""},
		{"cleartext over TLS", Exchange{Certificate: cert}, cleartext, "pw\x00", ""},
		{"cleartext on a Unix socket", Exchange{Local: true}, cleartext, "pw\x00", ""},
		{"cleartext, binding required", Exchange{ChannelBinding: "require", Certificate: cert}, cleartext, "", "channel_binding"},
		{"md5", Exchange{}, md5Request, "md5", ""},
		{"md5 in place of SCRAM", Exchange{Require: "scram-sha-256"}, md5Request, "", "require_auth"},
		{"md5 without salt", Exchange{}, request(wire.AuthMD5, ""), "", "malformed"},
		{"no password", Exchange{Password: constant("")}, offerPlain, "", "none is given"},
		{"NUL in the password", Exchange{Password: constant("a\x00b"), Local: true}, cleartext, "", "NUL"},
		{"SCRAM", Exchange{}, offerPlain, "n,,n=,r=", ""},
		{"SCRAM, forbidden", Exchange{Require: "md5", Keys: &Keys{}}, offerPlain, "", "require_auth"},
		{"SCRAM, bound", Exchange{Certificate: cert}, offerBoth, "p=tls-server-end-point,,", ""},
		{"SCRAM, offer removed", Exchange{Certificate: cert}, offerPlain, "y,,", ""},
		{"SCRAM, binding disabled", Exchange{Certificate: cert, ChannelBinding: "disable"}, offerBoth, "n,,", ""},
		{"SCRAM, Ed25519", Exchange{Certificate: edCert}, offerBoth, "n,,", ""},
		{"SCRAM, Ed25519, binding required", Exchange{Certificate: edCert, ChannelBinding: "require"}, offerBoth, "", "Ed25519"},
		{"SCRAM, binding not offered", Exchange{Certificate: cert, ChannelBinding: "require"}, offerPlain, "", "does not offer"},
		{"SCRAM, binding without TLS", Exchange{ChannelBinding: "require"}, offerPlain, "", "not encrypted"},
		{"SCRAM, TLS removed", Exchange{}, offerBoth, "", "removed TLS"},
		{"SCRAM, only bound", Exchange{ChannelBinding: "disable"}, request(wire.AuthSASL, "SCRAM-SHA-256-PLUS\x00\x00"), "", "insists"},
		{"OAuth", Exchange{Certificate: cert, Token: constant("t0k")}, offerOAuth, "n,,\x01auth=Bearer t0k\x01\x01", ""},
		{"OAuth without TLS", Exchange{Token: constant("t0k")}, offerOAuth, "", "require_auth=oauth"},
		{"OAuth without a callback", Exchange{Certificate: cert}, offerOAuth, "", "OAuthTokenFunc"},
		{"OAuth, empty token", Exchange{Certificate: cert, Token: constant("")}, offerOAuth, "", "empty"},
		{"OAuth, separator in the token", Exchange{Certificate: cert, Token: constant("a\x01b")}, offerOAuth, "", "control"},
		{"GSSAPI", Exchange{}, request(wire.AuthGSS, ""), "", "GSSAPI"},
		{"unknown mechanism", Exchange{}, request(wire.AuthSASL, "PLAIN\x00\x00"), "", "no SASL mechanism"},
		{"unterminated mechanisms", Exchange{}, request(wire.AuthSASL, "SCRAM"), "", "malformed"},
		{"last message first", Exchange{}, request(wire.AuthSASLFinal, "v="), "", "out of turn"},
		{"short", Exchange{}, []byte{0}, "", "malformed"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.e.Password == nil {
				tt.e.Password = constant("pw")
			}
			reply, err := tt.e.Step(t.Context(), tt.request)
			if tt.err != "" {
				wantFailure(t, &tt.e, reply, err, tt.err)
			} else if err != nil || !bytes.Contains(reply, []byte(tt.reply)) || tt.e.Done() != (tt.reply == "") {
				t.Errorf("got %q, %v, done %v; want %q", reply, err, tt.e.Done(), tt.reply)
			}
		})
	}
}

func wantFailure(t *testing.T, e *Exchange, reply []byte, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || reply != nil {
		t.Errorf("got %q, %v; want no reply and an error with %q", reply, err, want)
	}
	if _, err := e.Step(t.Context(), ok); err == nil || e.Done() {
		t.Error("the exchange went on after an error")
	}
}

// The example of RFC 7677, section 3.
const (
	rfcNonce     = "rOprNGfwEbeRWgbNEkqO"
	rfcChallenge = "r=" + rfcNonce + "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"
	rfcProof     = ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
	rfcSignature = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
)

func TestSCRAM(t *testing.T) {
	challenge := func(old, new string) []byte {
		return request(wire.AuthSASLContinue, strings.Replace(rfcChallenge, old, new, 1))
	}
	good, signature := challenge("", ""), request(wire.AuthSASLFinal, rfcSignature)
	for _, tt := range []struct {
		name  string
		steps [][]byte
		err   string
	}{
		{"whole", [][]byte{good, signature, ok}, ""},
		{"no challenge", [][]byte{ok}, "without proving"},
		{"no signature", [][]byte{good, ok}, "without proving"},
		{"signature first", [][]byte{request(wire.AuthSASLFinal, "v=")}, "out of turn"},
		{"wrong signature", [][]byte{good, request(wire.AuthSASLFinal, "v=7"+rfcSignature[3:])}, "signature is wrong"},
		{"refusal", [][]byte{good, request(wire.AuthSASLFinal, "e=invalid-proof")}, "invalid-proof"},
		{"switch to cleartext", [][]byte{good, cleartext}, "out of turn"},
		{"cleartext afterwards", [][]byte{good, signature, cleartext}, "out of turn"},
		{"second challenge", [][]byte{good, good}, "out of turn"},
		{"foreign nonce", [][]byte{challenge("rOpr", "xxxx")}, "nonce"},
		{"no salt", [][]byte{challenge("W22ZaJ0SNY7soEsUEjb6gQ==", "")}, "malformed"},
		{"no iterations", [][]byte{challenge("4096", "0")}, "malformed"},
		{"negative iterations", [][]byte{challenge("4096", "-1")}, "malformed"},
		{"too many iterations", [][]byte{challenge("4096", "2147483647")}, "scram_max_iterations=4096"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := Exchange{Password: constant("pencil"), MaxIterations: 4096, Local: true}
			reply, err := e.Step(t.Context(), offerPlain)
			e.scram.nonce, e.scram.first = rfcNonce, "n=user,r="+rfcNonce
			for _, step := range tt.steps {
				if err != nil {
					t.Fatal(err)
				}
				if reply, err = e.Step(t.Context(), step); reply != nil && !bytes.HasSuffix(reply, []byte(rfcProof)) {
					t.Errorf("proof = %q", reply)
				}
			}
			if tt.err != "" {
				wantFailure(t, &e, reply, err, tt.err)
			} else if err != nil || !e.Done() {
				t.Errorf("err = %v, done %v", err, e.Done())
			}
		})
	}
}

func TestEndPointHash(t *testing.T) {
	der := []byte("der")
	sum256, sum384, sum512 := sha256.Sum256(der), sha512.Sum384(der), sha512.Sum512(der)
	for algorithm, want := range map[x509.SignatureAlgorithm][]byte{
		x509.SHA1WithRSA: sum256[:], x509.ECDSAWithSHA256: sum256[:],
		x509.SHA384WithRSAPSS: sum384[:], x509.SHA512WithRSA: sum512[:], x509.PureEd25519: nil,
	} {
		if got := endPointHash(&x509.Certificate{Raw: der, SignatureAlgorithm: algorithm}); !bytes.Equal(got, want) {
			t.Errorf("%v: got %x, want %x", algorithm, got, want)
		}
	}
}
