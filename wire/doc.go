// Package wire turns messages of PostgreSQL's protocol, versions 3.0 and 3.2,
// into bytes and back.
//
// Encoders append to a buffer, so that many messages share one write. Decoders
// take a message's body, check every bound, and return slices that alias it.
// The package opens no sockets and keeps no session state.
package wire

// Protocol versions, as the start-up message carries them.
const (
	Version30 = 3 << 16
	Version32 = 3<<16 | 2
)

// MaxMessage is the largest body sent or accepted: the server's own limit,
// just under 1 GiB.
const MaxMessage = 0x3FFFFFFE - 4

// MaxParameters is the most parameters that one statement can bind.
const MaxParameters = 1<<16 - 1

// The kinds of message that a server sends.
const (
	Authentication           = 'R'
	BackendKeyData           = 'K'
	BindComplete             = '2'
	CloseComplete            = '3'
	CommandComplete          = 'C'
	CopyData                 = 'd'
	CopyDone                 = 'c'
	CopyInResponse           = 'G'
	CopyOutResponse          = 'H'
	DataRow                  = 'D'
	EmptyQueryResponse       = 'I'
	ErrorResponse            = 'E'
	NegotiateProtocolVersion = 'v'
	NoData                   = 'n'
	NoticeResponse           = 'N'
	NotificationResponse     = 'A'
	ParameterDescription     = 't'
	ParameterStatus          = 'S'
	ParseComplete            = '1'
	ReadyForQuery            = 'Z'
	RowDescription           = 'T'
)

// The transaction statuses that ReadyForQuery reports.
const (
	TxIdle   = 'I'
	TxOpen   = 'T'
	TxFailed = 'E'
)

// The requests that an Authentication message makes.
const (
	AuthOK           = 0
	AuthKerberos     = 2
	AuthCleartext    = 3
	AuthMD5          = 5
	AuthGSS          = 7
	AuthSSPI         = 9
	AuthSASL         = 10
	AuthSASLContinue = 11
	AuthSASLFinal    = 12
)
