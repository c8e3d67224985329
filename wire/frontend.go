package wire

import "encoding/binary"

// The encoders trust their callers on two points, checked where users' input
// enters: no string holds a NUL, and no body passes MaxMessage.

const (
	cancelRequestCode = 1234<<16 | 5678
	sslRequestCode    = 1234<<16 | 5679
)

// Begin appends a message's header. Append the body, then call End with the
// offset returned.
func Begin(dst []byte, kind byte) (out []byte, lengthAt int) {
	return append(dst, kind, 0, 0, 0, 0), len(dst) + 1
}

// End fills in the length of the message that Begin started.
func End(dst []byte, lengthAt int) []byte {
	binary.BigEndian.PutUint32(dst[lengthAt:], uint32(len(dst)-lengthAt))
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(append(dst, s...), 0)
}

func appendText(dst []byte, kind byte, s string) []byte {
	dst, at := Begin(dst, kind)
	return End(appendString(dst, s), at)
}

// AppendStartup appends the message that opens a session. pairs holds each
// parameter's name followed by its value.
func AppendStartup(dst []byte, version uint32, pairs []string) []byte {
	at := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 0), version)
	for _, s := range pairs {
		dst = appendString(dst, s)
	}
	return End(append(dst, 0), at)
}

// AppendSSLRequest appends the request to switch to TLS.
func AppendSSLRequest(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 8), sslRequestCode)
}

// AppendCancelRequest appends the only message of a cancel connection.
func AppendCancelRequest(dst []byte, pid uint32, key []byte) []byte {
	at := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 0), cancelRequestCode)
	dst = binary.BigEndian.AppendUint32(dst, pid)
	return End(append(dst, key...), at)
}

// AppendPassword appends a cleartext or MD5 password.
func AppendPassword(dst []byte, password string) []byte {
	return appendText(dst, 'p', password)
}

// AppendSASLInitial appends the chosen mechanism and its first message.
func AppendSASLInitial(dst []byte, mechanism string, data []byte) []byte {
	dst, at := Begin(dst, 'p')
	dst = binary.BigEndian.AppendUint32(appendString(dst, mechanism), uint32(len(data)))
	return End(append(dst, data...), at)
}

// AppendSASLResponse appends a later message of a SASL exchange.
func AppendSASLResponse(dst, data []byte) []byte {
	dst, at := Begin(dst, 'p')
	return End(append(dst, data...), at)
}

// AppendQuery appends a simple query, which ends with its own ReadyForQuery.
func AppendQuery(dst []byte, sql string) []byte {
	return appendText(dst, 'Q', sql)
}

// AppendParse appends a request to prepare sql under name. The server infers
// the type of each parameter whose OID is zero or missing.
func AppendParse(dst []byte, name, sql string, oids []uint32) []byte {
	dst, at := Begin(dst, 'P')
	dst = appendString(appendString(dst, name), sql)
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(oids)))
	for _, oid := range oids {
		dst = binary.BigEndian.AppendUint32(dst, oid)
	}
	return End(dst, at)
}

func appendTarget(dst []byte, kind, target byte, name string) []byte {
	dst, at := Begin(dst, kind)
	return End(appendString(append(dst, target), name), at)
}

// AppendDescribe appends a request for a statement's parameters and columns.
func AppendDescribe(dst []byte, statement string) []byte {
	return appendTarget(dst, 'D', 'S', statement)
}

// AppendDescribePortal appends a request for the unnamed portal's columns.
func AppendDescribePortal(dst []byte) []byte {
	return appendTarget(dst, 'D', 'P', "")
}

// AppendClose appends a request to drop a prepared statement, if it exists.
func AppendClose(dst []byte, statement string) []byte {
	return appendTarget(dst, 'C', 'S', statement)
}

// AppendExecute appends a request to run the unnamed portal to its end.
func AppendExecute(dst []byte) []byte {
	return append(dst, 'E', 0, 0, 0, 9, 0, 0, 0, 0, 0)
}

// AppendSync appends the end of a pipeline, which commits an implicit
// transaction and is answered by ReadyForQuery.
func AppendSync(dst []byte) []byte { return append(dst, 'S', 0, 0, 0, 4) }

// AppendFlush appends a request for the answers so far, ending nothing.
func AppendFlush(dst []byte) []byte { return append(dst, 'H', 0, 0, 0, 4) }

// AppendCopyDone appends the end of COPY's input.
func AppendCopyDone(dst []byte) []byte { return append(dst, CopyDone, 0, 0, 0, 4) }

// AppendCopyFail appends the message that aborts a COPY FROM STDIN.
func AppendCopyFail(dst []byte, reason string) []byte {
	return appendText(dst, 'f', reason)
}

// AppendTerminate appends the message that ends a session.
func AppendTerminate(dst []byte) []byte { return append(dst, 'X', 0, 0, 0, 4) }
