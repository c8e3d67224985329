package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"hash"

	"github.com/pglean/pglean/cache"
)

// Keys are SCRAM's ClientKey and ServerKey: all that it needs of a password.
type Keys struct{ Client, Server [sha256.Size]byte }

const cachedKeys = 8 // hosts that are not replicas of each other have different salts

// A KeyCache keeps the keys derived lately, so that a pool's connections pay
// for one derivation between them. It is safe for concurrent use.
type KeyCache struct {
	turn   chan struct{} // a lock that a cancelled context can stop waiting for
	recent *cache.LRU[[sha256.Size]byte, *Keys]
}

// NewKeyCache returns an empty cache.
func NewKeyCache() *KeyCache {
	return &KeyCache{turn: make(chan struct{}, 1), recent: cache.New[[sha256.Size]byte, *Keys](cachedKeys, 0, nil)}
}

func (c *KeyCache) keys(ctx context.Context, password string, salt []byte, iterations int) (*Keys, error) {
	if c == nil {
		return deriveKeys(ctx, password, salt, iterations)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%d %x %s", iterations, salt, password))
	if keys, ok := c.recent.Get(id); ok {
		return keys, nil
	}
	keys, err := deriveKeys(ctx, password, salt, iterations)
	if err == nil {
		c.recent.Put(id, keys, 0)
	}
	return keys, err
}

func deriveKeys(ctx context.Context, password string, salt []byte, iterations int) (*Keys, error) {
	salted, err := saltPassword(ctx, []byte(SASLprep(password)), salt, iterations)
	if err != nil {
		return nil, err
	}
	return &Keys{Client: [32]byte(sign(salted, "Client Key")), Server: [32]byte(sign(salted, "Server Key"))}, nil
}

// saltPassword is PBKDF2 with one block of output. Unlike crypto/pbkdf2 it can
// be cancelled, and it is quicker: every round hashes 32 bytes after one block
// of key, so the padding is laid out once and not at each Sum.
func saltPassword(ctx context.Context, password, salt []byte, iterations int) ([]byte, error) {
	sum := sign(password, string(salt)+"\x00\x00\x00\x01")
	if len(password) > sha256.BlockSize {
		hashed := sha256.Sum256(password)
		password = hashed[:]
	}
	h := sha256.New().(resumableHash)
	var keyed [2][]byte // the state after HMAC's inner pad, and after its outer
	for i, pad := range []byte{0x36, 0x5c} {
		block := bytes.Repeat([]byte{pad}, sha256.BlockSize)
		subtle.XORBytes(block, block, password)
		h.Reset()
		h.Write(block)
		keyed[i], _ = h.AppendBinary(nil) // SHA-256 never fails to save or restore its state
	}
	block := make([]byte, sha256.BlockSize)
	copy(block, sum)
	block[sha256.Size] = 0x80
	binary.BigEndian.PutUint64(block[sha256.BlockSize-8:], 8*(sha256.BlockSize+sha256.Size))

	state := make([]byte, 0, len(keyed[0]))
	for i := 1; i < iterations; i++ {
		if i%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for _, start := range keyed {
			_ = h.UnmarshalBinary(start)
			h.Write(block)
			state, _ = h.AppendBinary(state[:0])
			copy(block[:sha256.Size], state[stateTagSize:])
		}
		subtle.XORBytes(sum, sum, block)
	}
	return sum, nil
}

// A saved SHA-256 state is a tag and then the chaining value, which after a
// padded block is the digest.
const stateTagSize = len("sha\x03")

type resumableHash interface {
	hash.Hash
	AppendBinary(dst []byte) ([]byte, error)
	UnmarshalBinary(state []byte) error
}
