package fuzz_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pglean/pglean/auth"
	"github.com/pglean/pglean/wire"
)

// A scramRun is a client that requires SCRAM and has sent its first message.
type scramRun struct {
	auth.Exchange
	nonce string
}

func startSCRAM(t *testing.T, password string) *scramRun {
	r := &scramRun{Exchange: auth.Exchange{
		Password: func() (string, error) { return password, nil }, Require: "scram-sha-256", MaxIterations: 300,
	}}
	first, err := r.step(t, wire.AuthSASL, "SCRAM-SHA-256\x00\x00")
	if err != nil {
		t.Fatal(err)
	}
	_, r.nonce, _ = strings.Cut(first, ",r=")
	return r
}

func (r *scramRun) step(t *testing.T, request uint32, data string) (string, error) {
	reply, err := r.Step(t.Context(), append(binary.BigEndian.AppendUint32(nil, request), data...))
	return string(reply), err
}

// FuzzSCRAM plays an honest server, built on the standard library. It must find
// the client's proof right, and the client must accept only its true signature.
func FuzzSCRAM(f *testing.F) {
	f.Add("pw", []byte("salt"), uint8(0), []byte{})
	f.Add("½ "+strings.Repeat("long", 20), []byte{0}, uint8(200), []byte{0, 1})
	f.Fuzz(func(t *testing.T, password string, salt []byte, rounds uint8, damage []byte) {
		if password == "" || strings.Contains(password, "\x00") || len(salt) == 0 {
			t.Skip()
		}
		sign := func(key []byte, message string) []byte {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(message))
			return mac.Sum(nil)
		}
		encode := base64.StdEncoding.EncodeToString
		r := startSCRAM(t, password)
		challenge := fmt.Sprintf("r=%sserver,s=%s,i=%d", r.nonce, encode(salt), int(rounds)+1)
		reply, err := r.step(t, wire.AuthSASLContinue, challenge)
		if err != nil {
			t.Fatal(err)
		}
		salted, err := pbkdf2.Key(sha256.New, auth.SASLprep(password), salt, int(rounds)+1, sha256.Size)
		if err != nil {
			t.Fatal(err)
		}
		final := "c=biws,r=" + r.nonce + "server"
		transcript := "n=,r=" + r.nonce + "," + challenge + "," + final
		proof := sign(salted, "Client Key")
		stored := sha256.Sum256(proof)
		subtle.XORBytes(proof, proof, sign(stored[:], transcript))
		if want := final + ",p=" + encode(proof); reply[5:] != want {
			t.Fatalf("the client sent %q, want %q", reply[5:], want)
		}
		signature := sign(sign(salted, "Server Key"), transcript)
		sent := bytes.Clone(signature)
		subtle.XORBytes(sent, sent, damage)
		_, _ = r.step(t, wire.AuthSASLFinal, "v="+encode(sent))
		if _, err = r.step(t, wire.AuthOK, ""); r.Done() != bytes.Equal(sent, signature) {
			t.Errorf("signature %x for %x: done %v, %v", sent, signature, r.Done(), err)
		}
	})
}

// FuzzSCRAMImpostor plays a server that does not know the password. Whatever it
// sends, it neither learns the password nor is accepted.
func FuzzSCRAMImpostor(f *testing.F) {
	f.Add("\x0br=NONCEx,s=c2FsdA==,i=2|\x0cv=AAAA|\x00")
	f.Add("\x0br=NONCEx,s=c2FsdA==,i=2147483647|\x00")
	f.Add("\x0cv=|\x00")
	f.Add("\x03|\x05salt|\x00")
	f.Fuzz(func(t *testing.T, script string) {
		const password = "Zq9hunter2"
		if strings.Contains(script, password) {
			t.Skip()
		}
		r := startSCRAM(t, password)
		for message := range strings.SplitSeq(strings.Replace(script, "NONCE", r.nonce, 1), "|") {
			if message == "" {
				continue
			}
			reply, err := r.step(t, uint32(message[0]), message[1:])
			if r.Done() || strings.Contains(fmt.Sprint(reply, err), password) {
				t.Fatalf("after %q: done %v, reply %q, %v", message, r.Done(), reply, err)
			}
		}
	})
}

// FuzzSASLprep checks that a prepared password is prepared already, and that
// spellings which Unicode calls the same give the same password.
func FuzzSASLprep(f *testing.F) {
	for _, s := range []string{"", "plain", "½\u00ad", "a\u0302\u0323", "\u1112\u1161\u11ab", "\u05d0\u00a0\u05d1", "\xff", "\ufdfa"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got := auth.SASLprep(s)
		if again := auth.SASLprep(got); again != got {
			t.Errorf("%+q became %+q, and then %+q", s, got, again)
		}
		if (got == "") != (s == "") || !utf8.ValidString(s) && got != s {
			t.Errorf("%+q became %+q", s, got)
		}
		decomposed := s + "e\u0301\u00ad"
		if got := auth.SASLprep(decomposed); got != decomposed && got != auth.SASLprep(s+"é") {
			t.Errorf("the two spellings of é differ after %+q", s)
		}
	})
}
