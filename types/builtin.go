package types

// The OIDs that the code names.
const (
	oidBool        = 16
	oidBytea       = 17
	oidInt8        = 20
	oidText        = 25
	oidJSON        = 114
	oidBox         = 603
	oidFloat8      = 701
	oidACLItem     = 1033
	oidTimestamptz = 1184
	oidInterval    = 1186
	oidNumeric     = 1700
	oidRecord      = 2249
	oidRecordArray = 2287
	oidUUID        = 2950
)

var builtins = makeBuiltins()

// Builtin returns the type that every server has under oid, or nil if the
// OID needs a lookup.
func Builtin(oid uint32) *Type { return builtins[oid] }

func makeBuiltins() map[uint32]*Type {
	all := map[uint32]*Type{}
	for _, b := range []struct {
		name       string
		oid, array uint32
		kind       kind
		elem       uint32
	}{
		{"bool", oidBool, 1000, kindBool, 0},
		{"bytea", oidBytea, 1001, kindBytea, 0},
		{"char", 18, 1002, kindChar, 0},
		{"name", 19, 1003, kindText, 0},
		{"int8", oidInt8, 1016, kindInt8, 0},
		{"int2", 21, 1005, kindInt2, 0},
		{"int2vector", 22, 1006, kindOther, 0},
		{"int4", 23, 1007, kindInt4, 0},
		{"regproc", 24, 1008, kindOther, 0},
		{"text", oidText, 1009, kindText, 0},
		{"oid", 26, 1028, kindUint4, 0},
		{"tid", 27, 1010, kindOther, 0},
		{"xid", 28, 1011, kindUint4, 0},
		{"cid", 29, 1012, kindUint4, 0},
		{"oidvector", 30, 1013, kindOther, 0},
		{"json", oidJSON, 199, kindJSON, 0},
		{"xml", 142, 143, kindOther, 0},
		{"pg_node_tree", 194, 0, kindOther, 0},
		{"point", 600, 1017, kindPoint, 0},
		{"lseg", 601, 1018, kindSegment, 0},
		{"path", 602, 1019, kindPath, 0},
		{"box", oidBox, 1020, kindBox, 0},
		{"polygon", 604, 1027, kindPolygon, 0},
		{"line", 628, 629, kindLine, 0},
		{"cidr", 650, 651, kindCIDR, 0},
		{"float4", 700, 1021, kindFloat4, 0},
		{"float8", oidFloat8, 1022, kindFloat8, 0},
		{"unknown", 705, 0, kindText, 0},
		{"circle", 718, 719, kindCircle, 0},
		{"macaddr8", 774, 775, kindMacaddr8, 0},
		{"money", 790, 791, kindMoney, 0},
		{"macaddr", 829, 1040, kindMacaddr, 0},
		{"inet", 869, 1041, kindInet, 0},
		{"aclitem", oidACLItem, 1034, kindOther, 0},
		{"bpchar", 1042, 1014, kindText, 0},
		{"varchar", 1043, 1015, kindText, 0},
		{"date", 1082, 1182, kindDate, 0},
		{"time", 1083, 1183, kindTime, 0},
		{"timestamp", 1114, 1115, kindTimestamp, 0},
		{"timestamptz", oidTimestamptz, 1185, kindTimestamptz, 0},
		{"interval", oidInterval, 1187, kindInterval, 0},
		{"timetz", 1266, 1270, kindTimetz, 0},
		{"bit", 1560, 1561, kindBits, 0},
		{"varbit", 1562, 1563, kindBits, 0},
		{"numeric", oidNumeric, 1231, kindNumeric, 0},
		{"refcursor", 1790, 2201, kindText, 0},
		{"regprocedure", 2202, 2207, kindOther, 0},
		{"regoper", 2203, 2208, kindOther, 0},
		{"regoperator", 2204, 2209, kindOther, 0},
		{"regclass", 2205, 2210, kindOther, 0},
		{"regtype", 2206, 2211, kindOther, 0},
		{"record", oidRecord, oidRecordArray, kindRecord, 0},
		{"cstring", 2275, 1263, kindText, 0},
		{"void", 2278, 0, kindOther, 0},
		{"uuid", oidUUID, 2951, kindUUID, 0},
		{"txid_snapshot", 2970, 2949, kindOther, 0},
		{"pg_lsn", 3220, 3221, kindOther, 0},
		{"tsvector", 3614, 3643, kindOther, 0},
		{"tsquery", 3615, 3645, kindOther, 0},
		{"regconfig", 3734, 3735, kindOther, 0},
		{"regdictionary", 3769, 3770, kindOther, 0},
		{"jsonb", 3802, 3807, kindJSONB, 0},
		{"int4range", 3904, 3905, kindRange, 23},
		{"numrange", 3906, 3907, kindRange, oidNumeric},
		{"tsrange", 3908, 3909, kindRange, 1114},
		{"tstzrange", 3910, 3911, kindRange, oidTimestamptz},
		{"daterange", 3912, 3913, kindRange, 1082},
		{"int8range", 3926, 3927, kindRange, oidInt8},
		{"jsonpath", 4072, 4073, kindOther, 0},
		{"regnamespace", 4089, 4090, kindOther, 0},
		{"regrole", 4096, 4097, kindOther, 0},
		{"int4multirange", 4451, 6150, kindMultirange, 3904},
		{"nummultirange", 4532, 6151, kindMultirange, 3906},
		{"tsmultirange", 4533, 6152, kindMultirange, 3908},
		{"tstzmultirange", 4534, 6153, kindMultirange, 3910},
		{"datemultirange", 4535, 6155, kindMultirange, 3912},
		{"int8multirange", 4536, 6157, kindMultirange, 3926},
		{"pg_snapshot", 5038, 5039, kindOther, 0},
		{"xid8", 5069, 271, kindUnknown, 0},
	} {
		t := newType(b.oid, b.name, b.kind, all[b.elem])
		t.textOnly = b.oid == oidACLItem
		if b.oid == oidBox {
			t.delim = ';'
		}
		all[b.oid] = t
		if b.array != 0 {
			all[b.array] = newType(b.array, "_"+b.name, kindArray, t)
		}
	}
	return all
}
